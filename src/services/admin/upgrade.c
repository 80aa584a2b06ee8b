#include "services/admin/upgrade.h"

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "config/route_json.h"
#include "control/routes.h"
#include "services/admin/commands.h"

void admin_upgrade(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct upgrader *upgrader = control_upgrader(admin->control);
    struct error err;

    if (!admin_read_body(call, body_read_nothing, NULL))
        return;
    if (!upgrader->begin(upgrader, &err)) {
        http_fail_error(call, 409, NULL, &err);
        return;
    }
    http_outlast(call);
    admin->upgrade_call = call;
}

void admin_tell_of_upgrade(struct admin *admin, const struct upgrade_result *result)
{
    if (result->failure && admin->upgrade_call)
        http_fail_error(admin->upgrade_call, 500, NULL, result->failure);
    else if (!result->failure && admin->upgrade_socket >= 0)
        http_reply_on_socket(admin->upgrade_socket,
                             json_pack("{s:o, s:s, s:f}", "from", json_text(result->old_version),
                                       "to", MIDLANE_VERSION, "pause_ms",
                                       (double)result->pause_ns / NS_PER_MS));
    admin->upgrade_call = NULL;
    admin->upgrade_socket = -1;
}

static void keep_routes(struct admin *admin, struct saved *saved, uint32_t number)
{
    struct relay *relay = control_relay(admin->control);

    for (struct route *route = NULL; (route = relay_next_route(relay, route));) {
        struct route_note *note = admin_note(admin, route_id(route));

        if (note && note->request && saved_enter(saved, number, true)) {
            saved_json(saved, 1, &note->request);
            saved_leave(saved);
        }
    }
    while (saved_enter(saved, number, false)) {
        json_t *request = NULL;

        saved_json(saved, 1, &request);
        saved_leave(saved);
        admin->kept_routes =
            json_appended(admin->kept_routes ? admin->kept_routes : json_array(), request);
        if (!admin->kept_routes)
            saved_fail(saved, "a route of the API cannot be read");
    }
}

void admin_keep(struct control *control, void *state, struct saved *saved)
{
    struct admin *admin = state;
    int caller = admin->upgrade_call ? http_socket(admin->upgrade_call) : -1;

    (void)control;
    if (admin->token_was_made)
        saved_text(saved, 1, admin->token.text, sizeof admin->token.text);
    if (!admin->token.text[0])
        saved_fail(saved, "its admin token is empty");
    SAVED_UP_TO(saved, 2, admin->started_ns, INT64_MAX);
    admin->started_ms = saved_signed(saved, 3, admin->started_ms, 0, INT64_MAX);
    SAVED_UNSIGNED(saved, 4, admin->messages_lost);
    caller = saved_descriptor(saved, 5, caller);
    if (saved->restoring)
        admin->upgrade_socket = caller;
    keep_routes(admin, saved, 6);
}

static void on_put(void *kept, const struct change_result *result)
{
    *(struct change_result *)kept = *result;
}

/* Its addresses are recalled and not looked up, so the result is there at once. */
static bool start_kept_route(struct admin *admin, json_t *request, struct error *err)
{
    char field[CONFIG_FIELD_SIZE];
    struct route_spec *spec =
        config_route_from_json(control_config(admin->control), request, field, err);
    struct change_result *result = &admin->kept_result;
    struct route_note *note;

    if (!spec)
        return false;
    *result = (struct change_result){ CHANGE_FAILED, .err = { "its server must be looked up" } };
    control_put_route(admin->control, spec, false, on_put, result);
    route_spec_unref(spec);
    *err = result->err;
    note = result->route ? admin_note(admin, route_id(result->route)) : NULL;
    if (note)
        note->request = json_incref(request);
    return result->status == CHANGE_DONE;
}

bool admin_start_kept_routes(struct admin *admin, struct error *err)
{
    const struct checkpoint *checkpoint = control_checkpoint(admin->control);

    for (size_t i = 0; i < json_array_size(admin->kept_routes); i++) {
        json_t *request = json_array_get(admin->kept_routes, i);
        const char *name = json_string_value(json_object_get(request, "name"));

        if (start_kept_route(admin, request, err))
            continue;
        error_prefix(err, "the route \"%s\", made through the API: ", name ? name : "");
        /* Later it is too late to refuse, and the other routes' players are waiting. */
        if (checkpoint_is_check(checkpoint))
            return false;
        log_error("route not restored", FIELD_TEXT("error", err->text));
    }
    json_decref(admin->kept_routes);
    admin->kept_routes = NULL;
    return true;
}

void admin_drop_kept(struct admin *admin)
{
    for (size_t i = 0; i < admin->note_count; i++)
        json_decref(admin->notes[i].request);
    json_decref(admin->kept_routes);
    fd_close(&admin->upgrade_socket);
}
