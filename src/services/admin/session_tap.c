#include "services/admin/session_tap.h"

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

struct follower {
    struct tap tap;
    struct relay *relay;
    struct follower_settings settings;
    char *only;
    char *hide;
    char route[ROUTE_NAME_MAX + 1];
    bool is_ddnet;
    struct inspector *inspector;
    struct queue *samples;
    struct event *readable;
    uint64_t skipped;
};

static void on_report(const struct tap *tap, const struct tap_report *report)
{
    struct follower *follower = CONTAINER_OF(tap, struct follower, tap);
    struct sample sample = { .datagram = inspected_from_tap(report) };

    sample.datagram.len = MIN(report->len, SAMPLE_BYTES);
    if (report->len > 0)
        memcpy(sample.data, report->data, sample.datagram.len);
    queue_push(follower->samples, &sample);
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
    struct follower *follower = arg;
    uint64_t refused = queue_refused(follower->samples);
    struct sample sample;

    (void)fd;
    (void)what;
    for (int i = 0; i < SAMPLES_PER_TURN && queue_pop(follower->samples, &sample); i++) {
        sample.datagram.data = sample.data;
        sample.datagram.route = follower->route;
        sample.datagram.midway = follower->is_ddnet;
        inspector_show(follower->inspector, &sample.datagram);
    }
    if (refused > follower->skipped)
        follower->settings.skipped(follower->settings.arg, refused - follower->skipped);
    follower->skipped = refused;
}

static bool equip(struct follower *follower, struct event_base *base, struct error *err)
{
    const struct follower_settings *settings = &follower->settings;

    if ((settings->only && !(follower->only = strdup(settings->only))) ||
        (settings->hide && !(follower->hide = strdup(settings->hide))))
        return error_no_memory(err);
    follower->inspector = inspector_new(&(struct inspector_settings){ .json = true,
                                                                      .only = follower->only,
                                                                      .hide = follower->hide,
                                                                      .write = settings->message,
                                                                      .arg = settings->arg });
    if (!follower->inspector)
        return error_no_memory(err);
    follower->samples = queue_new(sizeof(struct sample), SAMPLES_MAX, err);
    if (!follower->samples)
        return false;
    follower->readable =
        event_new(base, queue_fd(follower->samples), EV_READ | EV_PERSIST, on_readable, follower);
    return (follower->readable && event_add(follower->readable, NULL) == 0) || error_no_memory(err);
}

struct follower *follower_new(struct control *control, const struct session_info *session,
                              const struct follower_settings *settings, struct error *err)
{
    struct follower *follower = malloc(sizeof *follower);

    if (!follower) {
        error_no_memory(err);
        return NULL;
    }
    *follower = (struct follower){
        .tap = { .kinds = TAP_FATE, .session_id = session->id, .report = on_report },
        .relay = control_relay(control),
        .settings = *settings,
        .is_ddnet = strcmp(session->protocol, protocol_names[PROTOCOL_DDNET]) == 0,
    };
    memcpy(follower->route, session->route, sizeof follower->route);
    if (equip(follower, control_base(control), err) &&
        relay_tap(follower->relay, &follower->tap, err))
        return follower;
    follower_free(follower);
    return NULL;
}

void follower_free(struct follower *follower)
{
    if (!follower)
        return;
    relay_untap(follower->relay, &follower->tap);
    if (follower->readable)
        event_free(follower->readable);
    queue_free(follower->samples);
    inspector_free(follower->inspector);
    free(follower->only);
    free(follower->hide);
    free(follower);
}
