#include "engine/output.h"

#include "engine/links.h"
#include "engine/tallies.h"

#include <stdlib.h>

static void count_drop(struct session *session, enum direction direction, enum drop reason)
{
    struct traffic *named = tallies_traffic(session, direction);

    if (named)
        named->dropped[reason]++;
    session->shard->traffic[direction].dropped[reason]++;
    session->counts[direction].dropped++;
}

void output_drop(struct session *session, struct tap_datagram *seen, enum drop reason)
{
    count_drop(session, seen->direction, reason);
    seen->fate.drop = reason;
    observe_fate(session->shard, session, &session->view.peer, seen);
}

void output_transmit(struct session *session, enum direction direction, const uint8_t *data,
                     size_t len, struct marks marks)
{
    struct shard *shard = session->shard;
    struct tx_datagram datagram = { .data = data,
                                    .len = len,
                                    .traffic = &shard->traffic[direction],
                                    .counts = &session->counts[direction],
                                    .marks = marks };
    struct traffic *named = tallies_traffic(session, direction);
    enum drop why = DROP_SESSION_ENDED;

    if (direction == DOWN)
        observe_wire(shard, session, &session->view.peer, DOWN, data, len);
    else
        session_await_answer(session, shard->worker->now_ns);
    if (direction == DOWN || session->connected)
        why = shard->transport->transmit(session, direction, &datagram);
    if (why != DROP_NONE) {
        count_drop(session, direction, why);
    } else if (named) {
        named->forwarded++;
        named->forwarded_bytes += len;
    }
}

static void count_outcome(struct traffic *traffic, const struct link_outcome *outcome)
{
    traffic->duplicated += outcome->duplicated;
    traffic->corrupted += outcome->corrupted;
    traffic->reordered += outcome->reordered;
}

bool output_to_link(struct session *session, struct tap_datagram *seen, const uint8_t *data,
                    size_t len)
{
    static const enum drop reasons[] = {
        [LINK_LOST] = DROP_LINK_LOSS,
        [LINK_TOO_LARGE] = DROP_LINK_MTU,
        [LINK_QUEUE_FULL] = DROP_LINK_QUEUE,
        [LINK_NO_MEMORY] = DROP_LINK_MEMORY,
    };
    enum direction direction = seen->direction;
    struct traffic *traffic = &session->shard->traffic[direction];
    const struct worker *worker = session->shard->worker;
    struct link_datagram datagram = { data, len, seen->fate.number, seen->fate.number,
                                      seen->marks };
    struct link_outcome outcome =
        link_offer(links_of(session, direction), &datagram, worker->now_ns - worker->waited_ns);

    if (outcome.fate != LINK_QUEUED) {
        output_drop(session, seen, reasons[outcome.fate]);
        return false;
    }
    traffic->queued += outcome.duplicated ? 2 : 1;
    count_outcome(traffic, &outcome);
    if (tallies_traffic(session, direction))
        count_outcome(tallies_traffic(session, direction), &outcome);
    seen->fate.delay_ns = outcome.delay_ns;
    seen->fate.duplicated = outcome.duplicated;
    seen->fate.corrupted = outcome.corrupted;
    seen->fate.reordered = outcome.reordered;
    return true;
}

void output_pass(struct session *session, struct tap_datagram *seen, const uint8_t *data,
                 size_t len)
{
    bool passed = true;

    if (seen->direction == DOWN)
        seen->fate.number = ++session->numbered[DOWN];
    if (seen->direction == UP || !links_of(session, DOWN))
        output_transmit(session, seen->direction, data, len, seen->marks);
    else
        passed = output_to_link(session, seen, data, len);
    if (seen->direction == DOWN && (session->shard->worker->tap_kinds & TAP_LINK))
        observe_link(session, seen);
    if (passed)
        observe_fate(session->shard, session, &session->view.peer, seen);
}

void output_drop_queued(struct session *session, enum direction direction)
{
    for (struct packet *packet; (packet = links_take(session, direction, NEVER - 1));
         free(packet)) {
        struct tap_datagram seen = observe_delivered(packet);

        /* What goes down was reported before it entered the link. */
        if (direction == UP)
            output_drop(session, &seen, DROP_SESSION_ENDED);
        else
            count_drop(session, DOWN, DROP_SESSION_ENDED);
    }
}
