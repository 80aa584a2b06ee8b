#include "engine/observe.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/links.h"
#include "games/game.h"

#include <string.h>

static void report(enum tap_kind kind, struct shard *shard, const struct session *session,
                   const struct peer *peer, const struct tap_datagram *seen)
{
    const struct worker *worker = shard->worker;
    const struct tap_report report = { .kind = kind,
                                       .route = shard->spec,
                                       .route_id = shard->route_id,
                                       .session_id = session ? session->view.id : 0,
                                       .client = peer->addr,
                                       .local = peer->local,
                                       .direction = seen->direction,
                                       .unix_ns = clock_unix_ns(),
                                       .data = seen->data,
                                       .len = seen->len,
                                       .fate = seen->fate,
                                       .netem = session ? links_in_force(session, seen->direction)
                                                        : NULL,
                                       .link_name = session ? links_name(session) : NULL };

    for (size_t i = 0; i < worker->tap_count; i++) {
        const struct tap *tap = worker->taps[i];

        if ((tap->kinds & kind) && tap_covers(tap, shard->route_id, report.session_id))
            tap->report(tap, &report);
    }
}

void observe_wire(struct shard *shard, const struct session *session, const struct peer *peer,
                  enum direction direction, const uint8_t *data, size_t len)
{
    if (shard->worker->tap_kinds & TAP_WIRE)
        report(TAP_WIRE, shard, session, peer, &(struct tap_datagram){ direction, data, len });
}

void observe_link(const struct session *session, const struct tap_datagram *seen)
{
    report(TAP_LINK, session->shard, session, &session->view.peer, seen);
}

static const char *fate_name(const struct fate *fate)
{
    if (fate->drop != DROP_NONE)
        return drop_name(fate->drop);
    return fate->made ? "made" : fate->rewritten ? "rewritten" : "forwarded";
}

static void trace(const struct shard *shard, const struct peer *peer,
                  const struct tap_datagram *seen)
{
    bool payload = shard->engine->settings.log_payload;

    /* Such a protocol logs what matters itself, and would be drowned out. */
    if (shard->protocol->quiet_sessions && !payload)
        return;
    log_debug("packet", FIELD_ADDR("client", &peer->addr),
              FIELD_TEXT("direction", direction_name(seen->direction)),
              FIELD_COUNT("bytes", seen->len), FIELD_TEXT("fate", fate_name(&seen->fate)),
              FIELD_COUNT("delay_us", seen->fate.delay_ns / NS_PER_US),
              FIELD_TEXT("route", shard->spec->name),
              payload ? FIELD_HEX("payload", seen->data, seen->len) : FIELD_END);
}

void observe_fate(struct shard *shard, const struct session *session, const struct peer *peer,
                  const struct tap_datagram *seen)
{
    if (shard->worker->tap_kinds & TAP_FATE)
        report(TAP_FATE, shard, session, peer, seen);
    if (log_wants(LOG_DEBUG))
        trace(shard, peer, seen);
}

static struct relay_event event_of(const struct shard *shard, enum event_kind kind,
                                   const char *text)
{
    struct relay_event event = { kind, shard->worker->unix_ms, shard->route_id };

    memcpy(event.route, shard->spec->name, sizeof event.route);
    text_copy(event.text, sizeof event.text, text ? text : "");
    return event;
}

void observe_event(struct shard *shard, const struct session *session, enum event_kind kind,
                   const char *text, uint16_t port)
{
    struct relay_event event;

    if (session && !shard->engine->wants_session_events)
        return;
    event = event_of(shard, kind, text);
    event.port = port;
    if (session) {
        event.session_id = session->view.id;
        event.client = session->view.peer.addr;
    }
    queue_push(shard->engine->events, &event);
}

struct tap_datagram observe_delivered(const struct packet *packet)
{
    return (struct tap_datagram){ UP,
                                  packet->data,
                                  packet->len,
                                  { .number = packet->tag,
                                    .delay_ns = packet->due_ns - packet->offered_ns,
                                    .duplicated = packet->copy,
                                    .corrupted = packet->corrupted,
                                    .reordered = packet->reordered },
                                  packet->marks };
}

void observe_rejected(struct shard *shard, enum direction direction, const struct peer *peer,
                      const uint8_t *data, size_t len, enum drop reason)
{
    struct traffic *traffic = &shard->traffic[direction];

    traffic->received++;
    traffic->received_bytes += len;
    traffic->dropped[reason]++;
    observe_fate(shard, NULL, peer,
                 &(struct tap_datagram){ direction, data, len, { .drop = reason } });
}

void observe_session(struct session *session, struct session_info *out)
{
    const struct shard *shard = session->shard;
    const struct worker *worker = shard->worker;

    session_collect(session);
    out->id = session->view.id;
    memcpy(out->route, shard->spec->name, sizeof out->route);
    out->client = session->view.peer.addr;
    out->source = session->view.source;
    out->server = session->server;
    out->protocol = raw_game.name;
    out->passing = session->view.trust < TRUST_UNKNOWN;
    out->offloaded = session->offloaded;
    out->age_ns = worker->now_ns - session->born_ns;
    out->idle_ns = worker->now_ns - session->active_ns;
    /* Worked out once, since the two clocks do not tick together. */
    if (!session->since_ms)
        session->since_ms = worker->unix_ms - (int64_t)(out->age_ns / NS_PER_MS);
    out->since_ms = session->since_ms;
    memcpy(out->counts, session->counts, sizeof out->counts);
    links_describe(session, out);
    if (shard->protocol->describe)
        shard->protocol->describe(&session->view, out);
}

void observe_backend(const struct backend *backend)
{
    const struct shard *shard = backend->shard;
    struct relay_event event = event_of(shard, EVENT_BACKEND, health_name(backend->health));

    event.server = backend->addr;
    queue_push(shard->engine->events, &event);
}
