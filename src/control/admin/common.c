/* What the handlers share: finding what a call names, running commands, and long replies. */
#include "control/admin/api.h"

#include "base/parse.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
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

bool admin_read_selector(struct http_call *call, struct selector *filter)
{
    const char *route = http_query(call, "route");
    const char *ip = http_query(call, "ip");
    struct error err;

    *filter = (struct selector){ .has_range = ip != NULL };
    if (ip && !admin_parse_range(ip, &filter->range, &err)) {
        http_fail_field(call, 400, "ip", "ip: %s", err.text);
        return false;
    }
    text_copy(filter->route, sizeof filter->route, route ? route : "");
    return true;
}

bool admin_read_filter(struct admin *admin, struct http_call *call, struct selector *filter)
{
    return admin_read_selector(call, filter) &&
           (!filter->route[0] || admin_find_route(admin, call, filter->route, "route"));
}

void admin_complain(struct http_call *call, const struct complaint *complaint)
{
    http_fail_field(call, 400, complaint->field, "%s", complaint->err.text);
}

bool admin_check_no_body(struct http_call *call)
{
    json_t *body = http_body(call);
    struct complaint complaint;

    if (body && body_check_empty(body, &complaint))
        return true;
    if (body)
        admin_complain(call, &complaint);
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
    struct complaint complaint;

    if (body && body_read_link(body, change, &complaint))
        return true;
    if (body)
        admin_complain(call, &complaint);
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

struct reply reply_begin(void)
{
    struct evbuffer *text = evbuffer_new();

    return (struct reply){ text, text == NULL };
}

void reply_add(struct reply *reply, const void *data, size_t len)
{
    reply->failed = reply->failed || evbuffer_add(reply->text, data, len) != 0;
}

void reply_printf(struct reply *reply, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    reply->failed = reply->failed || evbuffer_add_vprintf(reply->text, format, args) < 0;
    va_end(args);
}

void reply_send(struct reply *reply, struct http_call *call, const char *content_type)
{
    const void *data = reply->failed ? NULL : evbuffer_pullup(reply->text, -1);

    if (data)
        http_reply_bytes(call, 200, content_type, data, evbuffer_get_length(reply->text));
    else
        http_fail(call, 500, "out of memory");
    if (reply->text)
        evbuffer_free(reply->text);
}
