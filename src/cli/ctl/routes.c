#include "cli/ctl/routes.h"

#include "base/clock.h"
#include "base/json.h"
#include "cli/ctl/answer.h"
#include "config/options.h"

#include <stdio.h>
#include <string.h>

static void add_route(struct ctl_table *table, const json_t *route)
{
    bool draining = json_is_true(ctl_member(route, "status.draining"));
    bool waits = json_is_string(ctl_member(route, "status.waiting_for"));
    const json_t *first = json_array_get(ctl_member(route, "status.backends"), 0);
    char link[CTL_LINK_TEXT_SIZE];

    ctl_table_text(table, ctl_text(route, "name"));
    ctl_table_text(table, ctl_text(route, "listen"));
    ctl_table_text(table, ctl_text(route, "server"));
    ctl_table_text(table, ctl_text(route, "protocol"));
    ctl_table_text(table, ctl_text(route, "status.origin"));
    ctl_table_printf(table, "%s%s%s%s", ctl_text(route, waits ? "status.state" : "status.health"),
                     json_is_false(ctl_member(first, "in_use")) ? ",on-backup" : "",
                     draining ? ",draining" : "",
                     json_is_true(ctl_member(route, "status.flood.active")) ? ",flooded" : "");
    ctl_table_value(table, ctl_member(route, "status.sessions"));
    ctl_table_text(table, ctl_link_text(ctl_member(route, "status.link"), link, sizeof link));
}

bool ctl_print_routes(struct ctl *ctl)
{
    static const char *const titles[] = { "NAME",   "LISTEN",   "SERVER", "PROTOCOL", "ORIGIN",
                                          "HEALTH", "SESSIONS", "LINK",   NULL };

    return ctl_print_rows(ctl, titles, add_route);
}

/* The one that is named, or all. */
static bool get_routes(struct ctl *ctl)
{
    return ctl->argument_count ? ctl_get(ctl, "/v1/routes/{name}", ctl->arguments[0])
                               : ctl_get(ctl, "/v1/routes", NULL);
}

bool ctl_routes(struct ctl *ctl)
{
    return get_routes(ctl) &&
           (ctl->argument_count ? ctl_print_members(ctl) : ctl_print_routes(ctl));
}

/* The API takes text for numbers and lists too, and says what is wrong with any value. */
static json_t *value_for(const char *key, const char *text)
{
    const struct option_row *option = option_find(key);
    enum option_shape shape = option ? option->type->shape : SHAPE_TEXT;
    json_t *value = NULL;

    if (shape == SHAPE_BOOLEAN || shape == SHAPE_BOOLEAN_OR_TEXT || shape == SHAPE_TABLE)
        value = json_loads(text, JSON_DECODE_ANY, NULL);
    return value ? value : json_text(text);
}

static bool add_setting(struct ctl *ctl, json_t *route, const char *setting)
{
    size_t len = strcspn(setting, "=");
    char key[CONFIG_FIELD_SIZE];

    if (!setting[len] || len >= sizeof key)
        return ctl_misused(ctl, "\"%.100s\" is not KEY=VALUE (such as max_sessions=64)", setting);
    snprintf(key, sizeof key, "%.*s", (int)len, setting);
    for (char *dash = strchr(key, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
    if (json_object_get(route, key))
        return ctl_misused(ctl, "%s is given twice (put commas between the items of a list)", key);
    return json_object_set_new(route, key, value_for(key, &setting[len + 1])) == 0 ||
           ctl_misused(ctl, "\"%s\" is not a key", key);
}

bool ctl_add_route(struct ctl *ctl)
{
    json_auto_t *route =
        json_pack("{s:o, s:o, s:o}", "name", json_text(ctl->arguments[0]), "listen",
                  json_text(ctl->arguments[1]), "server", json_text(ctl->arguments[2]));

    for (size_t i = 3; i < ctl->argument_count; i++)
        if (!add_setting(ctl, route, ctl->arguments[i]))
            return false;
    ctl_path(ctl, "/v1/routes", NULL);
    return ctl_call(ctl, "POST", json_incref(route)) && ctl_print_routes(ctl);
}

bool ctl_remove_route(struct ctl *ctl)
{
    ctl_path(ctl, "/v1/routes/{name}", ctl->arguments[0]);
    if (!ctl_call(ctl, "DELETE", NULL))
        return false;
    if (!ctl_printed_json(ctl))
        ctl_say("removed the route %s", ctl->arguments[0]);
    return true;
}

static bool await_last_session(struct ctl *ctl)
{
    for (;;) {
        json_t *answer = ctl->answer.json;
        json_auto_t *routes =
            json_is_array(answer) ? json_incref(answer) : json_pack("[O]", answer);
        bool has_sessions = false;

        for (size_t i = 0; i < json_array_size(routes); i++) {
            const json_t *route = json_array_get(routes, i);

            if (!json_is_true(ctl_member(route, "status.draining")))
                return error_set(&ctl->err, "\"%s\" takes newcomers again",
                                 ctl_text(route, "name"));
            has_sessions |= ctl_count(route, "status.sessions") > 0;
        }
        if (!has_sessions)
            return true;
        clock_sleep_until(clock_now_ns() + 250 * NS_PER_MS);
        if (!get_routes(ctl))
            return false;
    }
}

static bool set_draining(struct ctl *ctl, const char *name)
{
    const struct command_type *row = &command_types[ctl->kind];

    ctl_path(ctl, row->route_path, name);
    return ctl_call(ctl, row->method, NULL);
}

static bool set_all_draining(struct ctl *ctl)
{
    json_auto_t *routes = NULL;

    if (!get_routes(ctl))
        return false;
    routes = json_incref(ctl->answer.json);
    for (size_t i = 0; i < json_array_size(routes); i++) {
        const char *name = ctl_text(json_array_get(routes, i), "name");

        if (!set_draining(ctl, name))
            return error_prefix(&ctl->err, "stopped at the route %s: ", name);
    }
    return get_routes(ctl);
}

bool ctl_drain(struct ctl *ctl)
{
    if (ctl->given[CTL_ALL] == (ctl->argument_count > 0))
        return ctl_misused(ctl, "%s takes either a route or --all", command_types[ctl->kind].name);
    return (ctl->given[CTL_ALL] ? set_all_draining(ctl) : set_draining(ctl, ctl->arguments[0])) &&
           (!ctl->given[CTL_WAIT] || await_last_session(ctl)) && ctl_print_routes(ctl);
}

bool ctl_reload(struct ctl *ctl)
{
    const json_t *waiting;
    const json_t *keys;
    size_t count;

    ctl_path(ctl, "/v1/reload", NULL);
    if (!ctl_call(ctl, "POST", NULL))
        return error_prefix(&ctl->err, "reload failed: ");
    count = json_array_size(ctl_member(ctl->answer.json, "routes"));
    waiting = ctl_member(ctl->answer.json, "waiting");
    keys = ctl_member(ctl->answer.json, "needs_restart");
    if (ctl_printed_json(ctl))
        return true;
    ctl_say("reloaded; %zu %s", count, count == 1 ? "route runs" : "routes run");
    for (size_t i = 0; i < json_array_size(waiting); i++)
        if (json_is_string(json_array_get(waiting, i)))
            ctl_say("the route %s is waiting for the network",
                    json_string_value(json_array_get(waiting, i)));
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (json_is_string(json_array_get(keys, i)))
            ctl_say("%s changes only with a restart", json_string_value(json_array_get(keys, i)));
    return true;
}

bool ctl_upgrade(struct ctl *ctl)
{
    /* Well past the time that the new program has for its check. */
    ctl->client.timeout_s = 90;
    ctl_path(ctl, "/v1/upgrade", NULL);
    if (!ctl_call(ctl, "POST", NULL))
        return error_prefix(&ctl->err, "upgrade failed: ");
    if (!ctl_printed_json(ctl))
        ctl_say("upgraded from %s to %s, with a pause of %.1f ms",
                ctl_text(ctl->answer.json, "from"), ctl_text(ctl->answer.json, "to"),
                json_number_value(ctl_member(ctl->answer.json, "pause_ms")));
    return true;
}
