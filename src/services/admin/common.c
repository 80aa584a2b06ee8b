/* What the handlers share: finding what a call names, and running commands. */
#include "services/admin/api.h"

#include "base/parse.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

struct route *admin_find_route(struct admin *admin, struct http_call *call, const char *name,
                               const char *field)
{
    struct relay *relay = control_relay(admin->control);
    struct route *route = relay_find_route(relay, name);
    struct nearest nearest = { .typed = name };

    if (route)
        return route;
    while ((route = relay_next_route(relay, route)))
        nearest_offer(&nearest, route_spec_of(route)->name);
    if (nearest.best)
        http_fail_field(call, 404, field, "there is no route \"%.100s\" (did you mean \"%s\"?)",
                        name, nearest.best);
    else
        http_fail_field(call, 404, field, "there is no route \"%.100s\"", name);
    return NULL;
}

bool admin_parse_id(struct http_call *call, const char *text, const char *field, uint64_t *id)
{
    struct error err;

    /* To a command, 0 would stand for every session. */
    if (parse_number(text, 1, UINT64_MAX, id, &err))
        return true;
    http_fail_field(call, field ? 400 : 404, field ? field : "id",
                    "\"%.100s\" is not an id (use a number from the list)", text);
    return false;
}

bool admin_find_session(struct admin *admin, struct http_call *call, uint64_t id, const char *field,
                        struct session_list *found)
{
    *found = (struct session_list){ 0 };
    if (!relay_list_sessions(control_relay(admin->control), &(struct selector){ .session_id = id },
                             found))
        http_fail(call, 500, "out of memory");
    else if (found->count == 0)
        http_fail_field(call, 404, field, "there is no session %" PRIu64, id);
    else
        return true;
    session_list_fini(found);
    return false;
}

bool admin_read_range(struct http_call *call, const char *field, bool *given, struct cidr *range)
{
    const char *text = http_query(call, field);
    struct error err;

    *given = text != NULL;
    if (!text || admin_parse_range(text, range, &err))
        return true;
    http_fail_field(call, 400, field, "%s: %s", field, err.text);
    return false;
}

bool admin_read_selector(struct http_call *call, struct selector *filter)
{
    const char *route = http_query(call, "route");

    *filter = (struct selector){ 0 };
    text_copy(filter->route, sizeof filter->route, route ? route : "");
    return admin_read_range(call, "ip", &filter->has_range, &filter->range);
}

bool admin_read_filter(struct admin *admin, struct http_call *call, struct selector *filter)
{
    return admin_read_selector(call, filter) &&
           (!filter->route[0] || admin_find_route(admin, call, filter->route, "route"));
}

void admin_complain(struct http_call *call, const struct field_error *field_error)
{
    http_fail_field(call, 400, field_error->field, "%s", field_error->err.text);
}

bool admin_check_no_body(struct http_call *call)
{
    json_t *body = http_body(call);
    struct field_error field_error;

    if (body && body_check_empty(body, &field_error))
        return true;
    if (body)
        admin_complain(call, &field_error);
    return false;
}

struct command admin_command(const struct http_call *call, enum command_kind kind)
{
    struct command command = { .kind = kind };
    struct addr peer = http_peer(call);

    snprintf(command.by, sizeof command.by, "api@%s", ip_text(&peer.ip).text);
    return command;
}

bool admin_succeeded(struct http_call *call, const struct command_result *result)
{
    static const int statuses[] = {
        [COMMAND_NOT_FOUND] = 404,
        [COMMAND_UNSUPPORTED] = 409,
        [COMMAND_UNREACHABLE] = 502,
        [COMMAND_FAILED] = 500,
    };

    if (result->status == COMMAND_DONE)
        return true;
    http_fail(call, statuses[result->status], "%s", result->error.text);
    return false;
}

struct run {
    struct http_call *call;
    bool succeeded;
};

static void on_run(void *arg, const struct command *command, const struct command_result *result)
{
    struct run *run = arg;

    (void)command;
    run->succeeded = admin_succeeded(run->call, result);
}

bool admin_run(struct admin *admin, struct http_call *call, const struct command *command)
{
    struct run run = { call };

    control_submit(admin->control, command, on_run, &run);
    return run.succeeded;
}

static bool read_link(struct http_call *call, struct link_change *change)
{
    json_t *body = http_body(call);
    struct field_error field_error;

    if (body && body_read_link(body, change, &field_error))
        return true;
    if (body)
        admin_complain(call, &field_error);
    return false;
}

bool admin_change_link(struct admin *admin, struct http_call *call, enum command_kind kind,
                       const struct selector *target)
{
    struct command command = admin_command(call, kind);
    bool ok;

    command.target = *target;
    if (kind == COMMAND_SET_LINK ? !read_link(call, &command.link) : !admin_check_no_body(call))
        return false;
    ok = admin_run(admin, call, &command);
    link_spec_unref(command.link.netem[UP]);
    link_spec_unref(command.link.netem[DOWN]);
    return ok;
}
