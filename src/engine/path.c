#include "engine/path.h"

#include "engine/call.h"
#include "engine/links.h"
#include "engine/observe.h"

#include <stdlib.h>

/* What one session may deliver before the others have their turn. */
enum { DELIVERIES_MAX = 64 };

static void count_drop(struct session *session, enum direction direction, enum drop reason)
{
    session->route->traffic[direction].dropped[reason]++;
    session->counts[direction].dropped++;
}

static void drop(struct session *session, struct tap_datagram *seen, enum drop reason)
{
    count_drop(session, seen->direction, reason);
    seen->fate.drop = reason;
    observe_fate(session->route, session, &session->view.peer, seen);
}

static struct link *link_toward(const struct session *session, enum direction direction)
{
    return session->links ? session->links->link[direction] : NULL;
}

static void transmit(struct session *session, enum direction direction, const uint8_t *data,
                     size_t len)
{
    struct route *route = session->route;
    struct tx_datagram datagram = { .data = data,
                                    .len = len,
                                    .traffic = &route->traffic[direction],
                                    .counts = &session->counts[direction] };
    enum drop why = DROP_SESSION_ENDED;

    if (direction == DOWN)
        observe_wire(route, session, &session->view.peer, DOWN, data, len);
    else
        session_await_answer(session, route->worker->now_ns);
    if (direction == DOWN || session->connected)
        why = route->transport->transmit(session, direction, &datagram);
    if (why != DROP_NONE)
        count_drop(session, direction, why);
}

/* Returns whether the link took it, and notes in `seen` what it will do to it. */
static bool offer(struct session *session, struct tap_datagram *seen, const uint8_t *data,
                  size_t len)
{
    static const enum drop reasons[] = {
        [LINK_LOST] = DROP_LINK_LOSS,
        [LINK_TOO_LARGE] = DROP_LINK_MTU,
        [LINK_QUEUE_FULL] = DROP_LINK_QUEUE,
        [LINK_NO_MEMORY] = DROP_LINK_MEMORY,
    };
    enum direction direction = seen->direction;
    struct traffic *traffic = &session->route->traffic[direction];
    struct link_datagram datagram = { data, len, ++session->links->offered[direction] };
    struct link_outcome outcome =
        link_offer(link_toward(session, direction), &datagram, session->route->worker->now_ns);

    if (outcome.fate != LINK_QUEUED) {
        drop(session, seen, reasons[outcome.fate]);
        return false;
    }
    traffic->queued += outcome.duplicated ? 2 : 1;
    traffic->duplicated += outcome.duplicated;
    traffic->corrupted += outcome.corrupted;
    traffic->reordered += outcome.reordered;
    seen->fate.delay_ns = outcome.delay_ns;
    seen->fate.duplicated = outcome.duplicated;
    seen->fate.corrupted = outcome.corrupted;
    seen->fate.reordered = outcome.reordered;
    return true;
}

void path_pass(struct session *session, struct tap_datagram *seen, const uint8_t *data, size_t len)
{
    if (seen->direction == UP || !link_toward(session, DOWN))
        transmit(session, seen->direction, data, len);
    else if (!offer(session, seen, data, len))
        return;
    observe_fate(session->route, session, &session->view.peer, seen);
}

static void judge(struct session *session, struct tap_datagram *seen)
{
    const struct protocol *protocol = session->route->protocol;
    struct call call;
    enum drop verdict;

    if (!protocol->datagram) {
        path_pass(session, seen, seen->data, seen->len);
        return;
    }
    call = call_for_session(session);
    call.judged = seen;
    verdict = protocol->datagram(&call.ctx, seen->direction, seen->data, seen->len);
    if (call.judged && verdict == DROP_NONE)
        path_pass(session, seen, seen->data, seen->len);
    else if (call.judged)
        drop(session, seen, verdict);
    call_finish(&call);
}

static bool within_rate(struct session *session)
{
    const struct route *route = session->route;
    uint32_t cap = route->spec->max_packet_rate;

    return cap == 0 || bucket_take(&session->rate, (struct rate){ cap, NS_PER_S / cap }, 1,
                                   route->worker->now_ns);
}

void session_receive(struct session *session, enum direction direction, const uint8_t *data,
                     size_t len)
{
    struct route *route = session->route;
    struct tap_datagram seen = { direction, data, len };

    route->traffic[direction].received++;
    route->traffic[direction].received_bytes += len;
    session->counts[direction].received++;
    session->counts[direction].received_bytes += len;
    if (session->state != SESSION_LIVE) {
        drop(session, &seen, session->banned ? DROP_BANNED : DROP_SESSION_ENDED);
        return;
    }
    session->active_ns = route->worker->now_ns;
    if (direction == DOWN) {
        session->waiting_ns = 0;
        judge(session, &seen);
    } else if (!within_rate(session)) {
        drop(session, &seen, DROP_RATE_CAP);
    } else if (link_toward(session, UP)) {
        offer(session, &seen, data, len);
    } else {
        judge(session, &seen);
    }
    session_settle(session);
}

static struct packet *take(struct session *session, enum direction direction, uint64_t now_ns)
{
    struct link *link = link_toward(session, direction);
    struct packet *packet = link ? link_take(link, now_ns) : NULL;

    if (packet)
        session->route->traffic[direction].queued--;
    return packet;
}

static struct tap_datagram tap_datagram_of(const struct packet *packet)
{
    return (struct tap_datagram){ UP,
                                  packet->data,
                                  packet->len,
                                  { .delay_ns = packet->due_ns - packet->offered_ns,
                                    .duplicated = packet->copy,
                                    .corrupted = packet->corrupted,
                                    .reordered = packet->reordered } };
}

static void deliver(struct session *session, enum direction direction, const struct packet *packet)
{
    uint64_t now_ns = session->route->worker->now_ns;

    delays_add(&session->route->traffic[direction].delays, now_ns - packet->offered_ns);
    session->active_ns = now_ns;
    if (direction == UP) {
        struct tap_datagram seen = tap_datagram_of(packet);

        judge(session, &seen);
    } else {
        transmit(session, DOWN, packet->data, packet->len);
    }
}

void path_deliver_due(struct session *session)
{
    uint64_t now_ns = session->route->worker->now_ns;
    struct packet *packet;

    for (enum direction direction = UP; direction <= DOWN; direction++) {
        for (int i = 0; i < DELIVERIES_MAX && (packet = take(session, direction, now_ns)); i++) {
            deliver(session, direction, packet);
            free(packet);
        }
    }
    links_tidy(session);
}

void path_drop_queued(struct session *session, enum direction direction)
{
    for (struct packet *packet; (packet = take(session, direction, NEVER - 1)); free(packet)) {
        struct tap_datagram seen = tap_datagram_of(packet);

        /* What goes down was reported before it entered the link. */
        if (direction == UP)
            drop(session, &seen, DROP_SESSION_ENDED);
        else
            count_drop(session, DOWN, DROP_SESSION_ENDED);
    }
}
