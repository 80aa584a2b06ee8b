#include "services/picture/service.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "config/named_links.h"
#include "services/picture/command_line.h"
#include "services/picture/page.h"
#include "services/picture/timeline.h"

#include <pthread.h>
#include <stdlib.h>

/* A scenario may repeat without end; later steps are only counted. */
enum { STEPS_MAX = 200 };

struct picture {
    struct tap tap;
    struct watcher watcher;
    struct report_file file;
    pthread_mutex_t lock; /* For the timeline. */
    struct timeline *timeline;
    int64_t started_ms;
    uint64_t started_ns;
    json_t *command;
    json_t *steps;
    uint64_t steps_played;
};

static double seconds_so_far(const struct picture *picture)
{
    return (double)(clock_now_ns() - picture->started_ns) / NS_PER_S;
}

static void on_fate(const struct tap *tap, const struct tap_report *report)
{
    struct picture *picture = CONTAINER_OF(tap, struct picture, tap);

    pthread_mutex_lock(&picture->lock);
    timeline_add(picture->timeline, report, clock_now_ns() - picture->started_ns);
    pthread_mutex_unlock(&picture->lock);
}

static void on_step(struct watcher *watcher, struct route *route, const struct scenario_step *step)
{
    struct picture *picture = CONTAINER_OF(watcher, struct picture, watcher);

    if (picture->steps_played++ >= STEPS_MAX)
        return;
    json_array_append_new(picture->steps,
                          json_pack("{s:f, s:o, s:o, s:o, s:b}", "at_s", seconds_so_far(picture),
                                    "route", json_text(route_spec_of(route)->name), "up",
                                    link_change_json(&step->link, UP), "down",
                                    link_change_json(&step->link, DOWN), "rebind",
                                    step->rebind != REBIND_NONE));
}

static void picture_free(struct picture *picture)
{
    report_file_close(&picture->file);
    timeline_free(picture->timeline);
    json_decref(picture->command);
    json_decref(picture->steps);
    free(picture);
}

static bool picture_open(struct control *control, void **state, struct error *err)
{
    const char *path = control_config(control)->report_html_path;
    struct picture *picture;

    if (!path)
        return true;
    picture = malloc(sizeof *picture);
    if (!picture)
        return error_no_memory(err);
    *picture = (struct picture){ .tap = { .kinds = TAP_LINK, .report = on_fate },
                                 .watcher.step = on_step,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .timeline = timeline_new(),
                                 .started_ms = clock_unix_ms(),
                                 .started_ns = clock_now_ns(),
                                 .steps = json_array() };
    if (!report_file_open(&picture->file, path, err) ||
        !(picture->timeline || error_no_memory(err)) ||
        !relay_tap(control_relay(control), &picture->tap, err)) {
        picture_free(picture);
        return false;
    }
    control_watch(control, &picture->watcher);
    *state = picture;
    return true;
}

static bool picture_start(struct control *control, void *state, struct error *err)
{
    struct picture *picture = state;
    const struct config *config = control_config(control);
    struct route *route = relay_next_route(control_relay(control), NULL);
    struct route_info info = { 0 };

    if (route)
        route_read(route, &info);
    picture->command = command_line_json(config->mode != MODE_RELAY,
                                         route && !info.spec->has_seed ? &info.seed : NULL);
    route_info_fini(&info);
    return report_file_start(&picture->file, err);
}

static bool picture_write(struct picture *picture, struct error *err)
{
    json_t *run = timeline_json(picture->timeline);

    json_object_set_new(run, "started", json_string(time_text(picture->started_ms).text));
    json_object_set_new(run, "duration_s", json_real(seconds_so_far(picture)));
    json_object_set(run, "steps", picture->steps);
    json_object_set_new(run, "steps_played", json_count(picture->steps_played));
    return page_write(&picture->file,
                      json_pack("{s:O, s:o}", "command", picture->command, "run", run), err);
}

static void picture_close(struct control *control, void *state)
{
    struct picture *picture = state;
    struct error err;

    relay_untap(control_relay(control), &picture->tap);
    control_unwatch(control, &picture->watcher);
    if (picture->file.started && !picture_write(picture, &err))
        control_fail_at_exit(control, &err);
    else if (picture->file.started)
        log_info("report written", FIELD_TEXT("path", picture->file.path));
    picture_free(picture);
}

static void picture_keep(struct control *control, void *state, struct saved *saved)
{
    struct picture *picture = state;

    (void)control;
    report_file_save(&picture->file, saved, 1);
    picture->started_ms = saved_signed(saved, 2, picture->started_ms, 0, INT64_MAX);
    SAVED_UNSIGNED(saved, 3, picture->started_ns);
    picture->started_ns = MIN(picture->started_ns, clock_now_ns());
    saved_json(saved, 4, &picture->steps);
    SAVED_UNSIGNED(saved, 5, picture->steps_played);
    if (saved_enter(saved, 6, true)) {
        timeline_keep(picture->timeline, saved);
        saved_leave(saved);
    }
}

const struct service picture_service = { picture_open, picture_start, picture_close, picture_keep,
                                         PART_PICTURE };
