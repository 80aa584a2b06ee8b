#include "services/admin/routes.h"

#include "base/clock.h"
#include "base/json.h"
#include "config/route_json.h"
#include "control/routes.h"
#include "games/game.h"
#include "services/admin/commands.h"
#include "services/admin/lookup.h"
#include "services/link_json.h"
#include "services/lists.h"

#include <stdio.h>

enum origin { ORIGIN_CONFIG, ORIGIN_API, ORIGIN_CONTROL };

static const char *const origin_names[] = { "config", "api", "control" };
static const int change_statuses[] = {
    [CHANGE_INVALID] = 400,
    [CHANGE_CONFLICT] = 409,
    [CHANGE_FAILED] = 500,
};

static enum origin origin_of(struct admin *admin, const struct route *route)
{
    const struct route_note *note = admin_note(admin, route_id(route));

    if (control_route_is_configured(admin->control, route))
        return ORIGIN_CONFIG;
    return note && note->request ? ORIGIN_API : ORIGIN_CONTROL;
}

static json_t *abilities_json(unsigned abilities)
{
    json_t *array = json_array();

    for (unsigned bit = 0; ability_name(bit); bit++)
        if (abilities & 1U << bit)
            array = json_appended(array, json_text(ability_name(bit)));
    return array;
}

static json_t *backends_json(const struct route_info *info)
{
    json_t *array = json_array();

    for (size_t i = 0; i < info->backend_count; i++) {
        const struct backend_info *backend = &info->backends[i];

        json_array_append_new(array, json_pack("{s:s, s:o, s:s, s:b, s:b, s:o}", "server",
                                               endpoint_text(route_spec_server(info->spec, i)).text,
                                               "address", json_addr(&backend->addr), "health",
                                               health_name(backend->health), "in_use",
                                               backend->in_use, "held_back", backend->held_back,
                                               "sessions", json_count(backend->sessions)));
    }
    return array;
}

static json_t *listing_status_json(const struct listing_status *status)
{
    return json_pack("{s:s, s:o}", "state", listing_state_name(status->state), "reason",
                     status->reason[0] ? json_text(status->reason) : json_null());
}

static json_t *listing_json(const struct listing_info *listing)
{
    json_t *object = listing_status_json(&listing->status);
    json_t *registrations = json_object();

    for (size_t i = 0; i < listing->registration_count; i++)
        json_object_set_new(registrations, listing->registrations[i].name,
                            listing_status_json(&listing->registrations[i].status));
    json_object_set_new(object, "registrations", registrations);
    return object;
}

static json_t *list_entries_json(const struct access_policy *access)
{
    json_t *object = json_object();

    for (enum access_kind kind = 0; kind < ACCESS_KINDS; kind++)
        json_object_set_new(object, access_kind_name(kind),
                            json_count(access_entries(access, kind)));
    return object;
}

static json_t *flood_json(const struct flood_info *flood)
{
    return json_pack("{s:b, s:b, s:o, s:o}", "active", flood->active, "cookies", flood->cookies,
                     "count", json_count(flood->count), "cookies_sent",
                     json_count(flood->answered));
}

static json_t *status_json(const struct route_info *info, const struct route_wait *wait,
                           enum origin origin)
{
    bool has_server = info->spec->transport == TRANSPORT_SERVER && !wait;

    return json_pack(
        "{s:s, s:o, s:s, s:o, s:s, s:b, s:s, s:o, s:o, s:o, s:{s:o, s:o}, s:o, s:o, s:o}", "state",
        wait ? "waiting" : "running", "waiting_for", wait ? json_text(wait->why.text) : json_null(),
        "origin", origin_names[origin], "upstream",
        has_server ? json_addr(&info->server) : json_null(), "health", health_name(info->health),
        "draining", info->draining, "since", time_text(info->since_ms).text, "sessions",
        json_count(info->sessions), "offloaded", json_count(info->offloaded), "sessions_opened",
        json_count(info->sessions_opened), "link", "up", json_text(link_spec_text(info->netem[UP])),
        "down", json_text(link_spec_text(info->netem[DOWN])), "abilities",
        abilities_json(game_abilities(info->spec)), "backends", backends_json(info), "listing",
        listing_json(&info->listing));
}

static json_t *route_json(void *admin, struct route *route)
{
    json_t *object = config_route_to_json(route_spec_of(route));
    struct route_info info;

    route_read(route, &info);
    json_object_set_new(object, "status",
                        status_json(&info, route_wait(route), origin_of(admin, route)));
    json_object_set_new(json_object_get(object, "status"), "flood", flood_json(&info.flood));
    json_object_set_new(json_object_get(object, "status"), "links", link_named_json(route));
    json_object_set_new(json_object_get(object, "status"), "list_entries",
                        list_entries_json(&info.spec->access));
    if (info.spec->listen.addr.port == 0 && !route_wait(route))
        json_object_set_new(object, "listen", json_addr(&info.listen));
    route_info_fini(&info);
    return object;
}

void admin_list_routes(struct http_call *call, void *arg)
{
    struct admin *admin = arg;

    list_reply_routes(admin->control, call, route_json);
}

void admin_show_route(struct http_call *call, void *arg)
{
    struct route *route = admin_find_route(arg, call, http_param(call), "name");

    if (route)
        http_reply(call, 200, route_json(arg, route));
}

static void on_added(void *call, const struct change_result *result)
{
    struct route *route = result->route;
    char location[sizeof "/v1/routes/" + ROUTE_NAME_MAX];
    struct route_note *note;

    if (!route) {
        http_fail_error(call, change_statuses[result->status], result->key, &result->err);
        return;
    }
    note = admin_note(http_arg(call), route_id(route));
    if (note)
        note->request = json_incref(http_parsed_body(call));
    snprintf(location, sizeof location, "/v1/routes/%s", route_spec_of(route)->name);
    http_set_header(call, "Location", location);
    http_reply(call, 201, route_json(http_arg(call), route));
}

static struct route_spec *read_route(struct admin *admin, struct http_call *call)
{
    json_t *body = http_body(call);
    struct field_error field_error;
    struct route_spec *spec;

    if (!body)
        return NULL;
    if (json_member(body, "portal")) {
        http_fail_field(call, 400, "portal",
                        "portal: the hub learns of portals only from the config file (add the "
                        "route there and reload, or move players to this one)");
        return NULL;
    }
    /* So that what GET shows can be posted again. */
    json_object_del(body, "status");
    spec = config_route_from_json(control_config(admin->control), body, field_error.field,
                                  &field_error.err);
    if (!spec)
        http_fail_error(call, 400, field_error.field, &field_error.err);
    return spec;
}

void admin_add_route(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct route_spec *spec = read_route(admin, call);

    if (spec)
        control_put_route(admin->control, spec, false, on_added, call);
    route_spec_unref(spec);
}

void admin_remove_route(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct route *route = admin_find_route(admin, call, http_param(call), "name");

    if (!route)
        return;
    if (origin_of(admin, route) == ORIGIN_CONTROL) {
        http_fail_field(call, 409, "name",
                        "\"%s\" is a server that registered through --control (remove it there, "
                        "or drain it here)",
                        route_spec_of(route)->name);
    } else if (route_spec_of(route)->transport != TRANSPORT_SERVER) {
        http_fail_field(call, 409, "name", "\"%s\" is the lab itself (stop midlane to end it)",
                        route_spec_of(route)->name);
    } else {
        control_remove_route(admin->control, route);
        http_reply_empty(call);
    }
}

static json_t *reload_json(struct control *control)
{
    json_t *names = json_array();
    json_t *waiting = json_array();
    json_t *keys = json_array();
    const char *key;

    for (struct route *route = NULL; (route = relay_next_route(control_relay(control), route));) {
        json_t **list = route_wait(route) ? &waiting : &names;

        *list = json_appended(*list, json_text(route_spec_of(route)->name));
    }
    for (size_t row = 0; (key = control_next_restart_key(control, &row));)
        keys = json_appended(keys, json_text(key));
    return json_pack("{s:o, s:o, s:o}", "routes", names, "waiting", waiting, "needs_restart", keys);
}

static void on_reloaded(void *call, const struct change_result *result)
{
    const struct admin *admin = http_arg(call);

    if (result->status == CHANGE_DONE)
        http_reply(call, 200, reload_json(admin->control));
    else
        http_fail_error(call, change_statuses[result->status], NULL, &result->err);
}

void admin_reload(struct http_call *call, void *arg)
{
    struct admin *admin = arg;

    if (admin_read_body(call, body_read_nothing, NULL))
        control_reload(admin->control, on_reloaded, call);
}
