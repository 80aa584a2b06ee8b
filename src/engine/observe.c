#include "engine/observe.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <string.h>

static void report(enum tap_kind kind, struct route *route, const struct session *session,
                   const struct peer *peer, const struct tap_datagram *seen)
{
    const struct worker *worker = route->worker;
    const struct tap_report report = { .kind = kind,
                                       .route = route->spec,
                                       .route_id = route->id,
                                       .session_id = session ? session->view.id : 0,
                                       .client = peer->addr,
                                       .local = peer->local,
                                       .direction = seen->direction,
                                       .unix_ns = clock_unix_ns(),
                                       .data = seen->data,
                                       .len = seen->len,
                                       .fate = seen->fate };

    for (size_t i = 0; i < worker->tap_count; i++) {
        const struct tap *tap = worker->taps[i];

        if ((tap->kinds & kind) && tap_covers(tap, route->id, report.session_id))
            tap->report(tap, &report);
    }
}

void observe_wire(struct route *route, const struct session *session, const struct peer *peer,
                  enum direction direction, const uint8_t *data, size_t len)
{
    if (route->worker->tap_kinds & TAP_WIRE)
        report(TAP_WIRE, route, session, peer, &(struct tap_datagram){ direction, data, len });
}

static const char *fate_name(const struct fate *fate)
{
    if (fate->drop != DROP_NONE)
        return drop_name(fate->drop);
    return fate->made ? "made" : fate->rewritten ? "rewritten" : "forwarded";
}

static void trace(const struct route *route, const struct peer *peer,
                  const struct tap_datagram *seen)
{
    bool payload = route->relay->settings.log_payload;

    /* Such a protocol logs what matters itself, and would be drowned out. */
    if (route->protocol->quiet_sessions && !payload)
        return;
    log_debug("packet", FIELD_ADDR("client", &peer->addr),
              FIELD_TEXT("direction", direction_name(seen->direction)),
              FIELD_COUNT("bytes", seen->len), FIELD_TEXT("fate", fate_name(&seen->fate)),
              FIELD_COUNT("delay_us", seen->fate.delay_ns / NS_PER_US),
              FIELD_TEXT("route", route->spec->name),
              payload ? FIELD_HEX("payload", seen->data, seen->len) : FIELD_END);
}

void observe_fate(struct route *route, const struct session *session, const struct peer *peer,
                  const struct tap_datagram *seen)
{
    if (route->worker->tap_kinds & TAP_FATE)
        report(TAP_FATE, route, session, peer, seen);
    if (log_wants(LOG_DEBUG))
        trace(route, peer, seen);
}

void observe_event(struct route *route, const struct session *session, enum event_kind kind,
                   const char *text, uint16_t port)
{
    struct relay_event event;

    if (session && !route->relay->wants_session_events)
        return;
    event = (struct relay_event){
        .kind = kind, .at_ms = route->worker->unix_ms, .route_id = route->id, .port = port
    };
    memcpy(event.route, route->spec->name, sizeof event.route);
    text_copy(event.text, sizeof event.text, text ? text : "");
    if (session) {
        event.session_id = session->view.id;
        event.client = session->view.peer.addr;
    }
    queue_push(route->relay->events, &event);
}
