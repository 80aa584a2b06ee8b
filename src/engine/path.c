#include "engine/path.h"

#include "engine/call.h"
#include "engine/links.h"
#include "engine/output.h"
#include "engine/tallies.h"

#include <stdlib.h>

/* What one session may deliver before the others have their turn. */
enum { DELIVERIES_MAX = 64 };

static void judge(struct session *session, struct tap_datagram *seen)
{
    const struct protocol *protocol = session->shard->protocol;
    struct call call;
    enum drop verdict;

    if (!protocol->datagram) {
        output_pass(session, seen, seen->data, seen->len);
        return;
    }
    call = call_for_session(session);
    call.judged = seen;
    verdict = protocol->datagram(&call.ctx, seen->direction, seen->data, seen->len);
    if (call.judged && verdict == DROP_NONE)
        output_pass(session, seen, seen->data, seen->len);
    else if (call.judged)
        output_drop(session, seen, verdict);
    call_finish(&call);
}

static bool within_rate(struct session *session)
{
    const struct shard *shard = session->shard;
    uint32_t cap = shard->spec->max_packet_rate;

    return cap == 0 || bucket_take(&session->rate, (struct rate){ cap, NS_PER_S / cap }, 1,
                                   shard->worker->now_ns);
}

void path_receive(struct session *session, enum direction direction, const uint8_t *data,
                  size_t len, struct marks marks)
{
    struct shard *shard = session->shard;
    struct tap_datagram seen = { direction, data, len, .marks = marks };
    struct traffic *named = tallies_traffic(session, direction);

    if (named) {
        named->received++;
        named->received_bytes += len;
    }
    shard->traffic[direction].received++;
    shard->traffic[direction].received_bytes += len;
    session->counts[direction].received++;
    session->counts[direction].received_bytes += len;
    if (session->state != SESSION_LIVE) {
        output_drop(session, &seen,
                    session->ending == END_BANNED ? DROP_BANNED : DROP_SESSION_ENDED);
        return;
    }
    session->active_ns = shard->worker->now_ns;
    if (direction == DOWN) {
        session->waiting_ns = 0;
        judge(session, &seen);
    } else if (!within_rate(session)) {
        output_drop(session, &seen, DROP_RATE_CAP);
    } else {
        bool has_link = links_of(session, UP) != NULL;

        seen.fate.number = ++session->numbered[UP];
        if (has_link)
            output_to_link(session, &seen, data, len);
        if (shard->worker->tap_kinds & TAP_LINK)
            observe_link(session, &seen);
        if (!has_link)
            judge(session, &seen);
    }
}

static void deliver(struct session *session, enum direction direction, const struct packet *packet)
{
    uint64_t now_ns = session->shard->worker->now_ns;

    delays_add(&session->shard->traffic[direction].delays, now_ns - packet->offered_ns);
    if (tallies_traffic(session, direction))
        delays_add(&tallies_traffic(session, direction)->delays, now_ns - packet->offered_ns);
    session->active_ns = now_ns;
    if (direction == UP) {
        struct tap_datagram seen = observe_delivered(packet);

        judge(session, &seen);
    } else {
        output_transmit(session, DOWN, packet->data, packet->len, packet->marks);
    }
}

void path_deliver_due(struct session *session)
{
    uint64_t now_ns = session->shard->worker->now_ns;
    struct packet *packet;

    for (enum direction direction = UP; direction <= DOWN; direction++) {
        for (int i = 0; i < DELIVERIES_MAX && session->state != SESSION_ENDING &&
                        (packet = links_take(session, direction, now_ns));
             i++) {
            deliver(session, direction, packet);
            free(packet);
        }
    }
    links_tidy(session);
}
