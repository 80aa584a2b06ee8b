#include "services/admin/overview.h"

#include "base/clock.h"
#include "base/json.h"
#include "games/game.h"
#include "netem/preset.h"
#include "services/admin/lookup.h"
#include "services/link_json.h"

#include <string.h>

void admin_health(struct http_call *call, void *arg)
{
    (void)arg;
    http_reply(call, 200, json_pack("{s:s}", "status", "ok"));
}

void admin_stats(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct relay *relay = control_relay(admin->control);
    struct traffic traffic[DIRECTIONS];
    struct route_info info;
    struct selector filter;
    uint64_t sessions = 0;
    uint64_t opened = 0;

    if (!admin_read_filter(admin, call, &filter))
        return;
    for (struct route *route = NULL; (route = relay_next_route(relay, route));) {
        if (filter.route[0] && strcmp(route_spec_of(route)->name, filter.route) != 0)
            continue;
        route_read(route, &info);
        sessions += info.sessions;
        opened = info.sessions_opened;
        memcpy(traffic, info.traffic, sizeof traffic);
        route_info_fini(&info);
    }
    /* The totals count the routes that are gone too. */
    if (!filter.route[0])
        relay_totals(relay, traffic, &opened);
    http_reply(
        call, 200,
        json_pack("{s:f, s:f, s:o, s:o, s:o, s:o}", "time", (double)clock_unix_ms() / MS_PER_S,
                  "uptime_s", (double)(clock_now_ns() - admin->started_ns) / NS_PER_S, "sessions",
                  json_count(sessions), "sessions_opened", json_count(opened), "up",
                  link_measured_json(&traffic[UP]), "down", link_measured_json(&traffic[DOWN])));
}

static json_t *preset_json(const struct preset *preset)
{
    struct link_spec *spec;
    struct error err;
    json_t *object;

    if (!link_spec_parse(preset->spec, NULL, &spec, &err))
        return json_null();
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

void admin_rules(struct http_call *call, void *arg)
{
    const struct admin *admin = arg;
    const struct route_spec *defaults = control_config(admin->control)->defaults;
    json_t *array = json_array();
    struct rule_info rule;

    for (size_t i = 0; games_describe_rule(defaults, i, &rule); i++)
        array = json_appended(array, json_pack("{s:o, s:s, s:s, s:o}", "name", json_text(rule.name),
                                               "message", rule.message, "action", rule.action,
                                               "hits", json_count(rule.hits)));
    http_reply(call, 200, array);
}
