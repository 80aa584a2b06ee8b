#include "services/report.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "services/link_json.h"
#include "services/report_file.h"

#include <inttypes.h>
#include <stdlib.h>

/* Routes can come and go without end; past this many, those that are gone are left out. */
enum { REPORT_GONE_ROUTES_MAX = ROUTES_MAX, REPORT_DIGITS = 12 };

struct report {
    struct watcher watcher;
    struct control *control;
    struct report_file file;
    int64_t started_ms;
    uint64_t started_ns;
    json_t *gone; /* Routes that were removed, as they last were. */
    bool incomplete;
};

static json_t *direction_json(const struct route_info *info, enum direction direction)
{
    return json_pack("{s:o, s:o, s:o}", "asked", link_asked_json(info->spec->netem[direction]),
                     "spec_at_exit", json_text(link_spec_text(info->netem[direction])), "measured",
                     link_measured_json(&info->traffic[direction]));
}

/* Most JSON readers round a number above 2^53, and a rounded seed repeats nothing. */
static json_t *seed_json(uint64_t seed)
{
    return seed >> 53 ? json_sprintf("%" PRIu64, seed) : json_count(seed);
}

static json_t *route_json(struct route *route)
{
    struct route_info info;
    json_t *json;

    route_read(route, &info);
    json = json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "route", json_text(info.spec->name),
                     "listen", json_addr(&info.listen), "seed", seed_json(info.seed), "sessions",
                     json_count(info.sessions_opened), "scenario",
                     link_scenario_json(info.spec->scenario), "up", direction_json(&info, UP),
                     "down", direction_json(&info, DOWN));
    json_object_set_new(json, "links", link_named_json(route));
    route_info_fini(&info);
    return json;
}

static void on_route(struct watcher *watcher, struct route *route, enum route_change change)
{
    struct report *report = CONTAINER_OF(watcher, struct report, watcher);

    if (change == ROUTE_STOPPING && (json_array_size(report->gone) == REPORT_GONE_ROUTES_MAX ||
                                     json_array_append_new(report->gone, route_json(route)) != 0))
        report->incomplete = true;
}

/* Nearly every run has one route, so the first stands at the top, where it is easy to reach. */
static char *report_text(const struct report *report)
{
    struct relay *relay = control_relay(report->control);
    json_t *routes = json_array();
    json_auto_t *root = json_pack("{s:s, s:s, s:f}", "version", MIDLANE_VERSION, "started",
                                  time_text(report->started_ms).text, "duration_s",
                                  (double)(clock_now_ns() - report->started_ns) / NS_PER_S);

    /* Those that ran to the end, oldest first, and then those that were removed. */
    for (struct route *route = NULL; (route = relay_next_route(relay, route));)
        json_array_append_new(routes, route_json(route));
    json_array_extend(routes, report->gone);
    json_object_update(root, json_array_get(routes, 0));
    json_array_remove(routes, 0);
    json_object_set_new(root, "other_routes", routes);
    return json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(REPORT_DIGITS));
}

static void report_free(struct report *report)
{
    report_file_close(&report->file);
    json_decref(report->gone);
    free(report);
}

static bool report_open(struct control *control, void **state, struct error *err)
{
    const char *path = control_config(control)->report_path;
    struct report *report;

    if (!path)
        return true;
    report = malloc(sizeof *report);
    if (!report)
        return error_no_memory(err);
    *report = (struct report){
        .watcher.route = on_route,
        .control = control,
        .gone = json_array(),
    };
    if (!report_file_open(&report->file, path, err)) {
        report_free(report);
        return false;
    }
    control_watch(control, &report->watcher);
    *state = report;
    return true;
}

static bool report_start(struct control *control, void *state, struct error *err)
{
    struct report *report = state;

    (void)control;
    if (!report->started_ns) {
        report->started_ms = clock_unix_ms();
        report->started_ns = clock_now_ns();
    }
    return report_file_start(&report->file, err);
}

static void report_finish(struct report *report)
{
    char *text = report_text(report);
    struct error err;

    if (!report_file_write(&report->file, text, &err)) {
        control_fail_at_exit(report->control, &err);
    } else if (report->incomplete) {
        log_warn("report leaves out some removed routes", FIELD_TEXT("path", report->file.path));
    } else {
        log_info("report written", FIELD_TEXT("path", report->file.path));
    }
    free(text);
}

static void report_close(struct control *control, void *state)
{
    struct report *report = state;

    control_unwatch(control, &report->watcher);
    if (report->file.started)
        report_finish(report);
    report_free(report);
}

static void report_keep(struct control *control, void *state, struct saved *saved)
{
    struct report *report = state;

    (void)control;
    report_file_save(&report->file, saved, 1);
    report->started_ms = saved_signed(saved, 2, report->started_ms, 0, INT64_MAX);
    SAVED_UNSIGNED(saved, 3, report->started_ns);
    saved_json(saved, 4, &report->gone);
    SAVED_BOOL(saved, 5, report->incomplete);
}

const struct service report_service = { report_open, report_start, report_close, report_keep,
                                        PART_REPORT };
