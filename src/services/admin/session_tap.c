#include "services/admin/session_tap.h"

#include "base/loop.h"
#include "inspect/inspector.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* More than the games ever send. Of a longer datagram, the start and the size are shown. */
    SAMPLE_BYTES = 2048,
    SAMPLES_MAX = 512,
    SAMPLES_PER_TURN = 64,
};

struct sample {
    struct inspected datagram; /* Its pointers are stale. */
    uint8_t data[SAMPLE_BYTES];
};

struct session_tap {
    struct tap tap;
    struct relay *relay;
    struct session_tap_settings settings;
    char route[ROUTE_NAME_MAX + 1];
    bool decodes_midway;
    struct inspector *inspector;
    struct queue *samples;
    struct event *readable;
    uint64_t skipped;
};

static void on_report(const struct tap *tap, const struct tap_report *report)
{
    struct session_tap *session_tap = CONTAINER_OF(tap, struct session_tap, tap);
    struct sample sample = { .datagram = inspected_from_tap(report) };

    sample.datagram.len = MIN(report->len, SAMPLE_BYTES);
    if (report->len > 0)
        memcpy(sample.data, report->data, sample.datagram.len);
    queue_push(session_tap->samples, &sample);
}

static void on_readable(LOOP_ARG)
{
    struct session_tap *session_tap = arg;
    uint64_t refused = queue_refused(session_tap->samples);
    struct sample sample;

    for (int i = 0; i < SAMPLES_PER_TURN && queue_pop(session_tap->samples, &sample); i++) {
        sample.datagram.data = sample.data;
        sample.datagram.route = session_tap->route;
        sample.datagram.midway = session_tap->decodes_midway;
        inspector_show(session_tap->inspector, &sample.datagram);
    }
    if (refused > session_tap->skipped)
        session_tap->settings.skipped(session_tap->settings.arg, refused - session_tap->skipped);
    session_tap->skipped = refused;
}

static bool equip(struct session_tap *session_tap, struct event_base *base, struct error *err)
{
    const struct session_tap_settings *settings = &session_tap->settings;

    session_tap->inspector = inspector_new(&(struct inspector_settings){ .json = true,
                                                                         .only = settings->only,
                                                                         .hide = settings->hide,
                                                                         .write = settings->message,
                                                                         .arg = settings->arg });
    if (!session_tap->inspector)
        return error_no_memory(err);
    session_tap->samples = queue_new(sizeof(struct sample), SAMPLES_MAX, err);
    if (!session_tap->samples)
        return false;
    session_tap->readable = event_new(base, queue_fd(session_tap->samples), EV_READ | EV_PERSIST,
                                      on_readable, session_tap);
    return event_add(session_tap->readable, NULL) == 0 || error_no_memory(err);
}

struct session_tap *session_tap_new(struct control *control, const struct session_info *session,
                                    const struct session_tap_settings *settings, struct error *err)
{
    struct session_tap *session_tap = calloc_or_error(sizeof *session_tap, err);

    if (!session_tap)
        return NULL;
    *session_tap = (struct session_tap){
        .tap = { .kinds = TAP_FATE, .session_id = session->id, .report = on_report },
        .relay = control_relay(control),
        .settings = *settings,
        .decodes_midway = session->abilities & ABILITY_MESSAGES,
    };
    memcpy(session_tap->route, session->route, sizeof session_tap->route);
    if (equip(session_tap, control_base(control), err) &&
        relay_tap(session_tap->relay, &session_tap->tap, err))
        return session_tap;
    session_tap_free(session_tap);
    return NULL;
}

void session_tap_free(struct session_tap *session_tap)
{
    if (!session_tap)
        return;
    relay_untap(session_tap->relay, &session_tap->tap);
    loop_drop(&session_tap->readable);
    queue_free(session_tap->samples);
    inspector_free(session_tap->inspector);
    free(session_tap);
}
