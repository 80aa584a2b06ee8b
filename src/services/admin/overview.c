#include "services/admin/overview.h"

#include "base/clock.h"
#include "base/json.h"
#include "netem/preset.h"
#include "services/admin/lookup.h"
#include "services/link_json.h"

#include <string.h>

struct stats {
    struct traffic traffic[DIRECTIONS];
    uint64_t sessions;
    uint64_t sessions_opened;
};

void admin_health(struct http_call *call, void *arg)
{
    (void)arg;
    http_reply(call, 200, json_pack("{s:s}", "status", "ok"));
}

static void read_one(struct route *route, struct stats *stats)
{
    struct route_info info;

    route_read(route, &info);
    memcpy(stats->traffic, info.traffic, sizeof stats->traffic);
    stats->sessions = info.sessions;
    stats->sessions_opened = info.sessions_opened;
    route_info_fini(&info);
}

static void read_all(struct relay *relay, struct stats *stats)
{
    uint64_t sessions = 0;

    for (struct route *route = NULL; (route = relay_next_route(relay, route));) {
        read_one(route, stats);
        sessions += stats->sessions;
    }
    stats->sessions = sessions;
    relay_totals(relay, stats->traffic, &stats->sessions_opened);
}

void admin_stats(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct relay *relay = control_relay(admin->control);
    struct selector filter;
    struct stats stats;

    if (!admin_read_filter(admin, call, &filter))
        return;
    if (filter.route[0])
        read_one(relay_find_route(relay, filter.route), &stats);
    else
        read_all(relay, &stats);
    http_reply(
        call, 200,
        json_pack("{s:f, s:f, s:o, s:o, s:o, s:o}", "time", (double)clock_unix_ms() / MS_PER_S,
                  "uptime_s", (double)(clock_now_ns() - admin->started_ns) / NS_PER_S, "sessions",
                  json_count(stats.sessions), "sessions_opened", json_count(stats.sessions_opened),
                  "up", link_measured_json(&stats.traffic[UP]), "down",
                  link_measured_json(&stats.traffic[DOWN])));
}

static json_t *preset_json(const struct preset *preset)
{
    struct link_spec *spec;
    struct error err;
    json_t *object;

    if (!link_spec_parse(preset->spec, NULL, &spec, &err))
        return NULL;
    object = json_pack("{s:s, s:s, s:o}", "name", preset->name, "spec", preset->spec, "link",
                       link_asked_json(spec));
    link_spec_unref(spec);
    return object;
}

void admin_presets(struct http_call *call, void *arg)
{
    json_t *array = json_array();

    (void)arg;
    for (size_t i = 0; i < PRESETS; i++)
        array = json_appended(array, preset_json(&presets[i]));
    http_reply(call, 200, array);
}
