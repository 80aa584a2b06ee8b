#include "services/admin/commands.h"

#include "base/json.h"
#include "base/text.h"
#include "control/commands.h"
#include "services/admin/lookup.h"
#include "services/admin/routes.h"
#include "services/admin/sessions.h"

#include <stdio.h>
#include <string.h>

struct command admin_command(const struct http_call *call, enum command_kind kind)
{
    struct command command = { .kind = kind, .caller = http_peer(call) };

    command.level = LEVEL_ADMIN;
    snprintf(command.by, sizeof command.by, "api@%s", ip_text(&command.caller.ip).text);
    return command;
}

bool admin_succeeded(struct http_call *call, const struct command_result *result)
{
    static const int statuses[] = {
        [COMMAND_NOT_FOUND] = 404, [COMMAND_UNSUPPORTED] = 409, [COMMAND_UNREACHABLE] = 502,
        [COMMAND_OUTRANKED] = 403, [COMMAND_FAILED] = 500,
    };

    return result->status == COMMAND_DONE ||
           http_fail(call, statuses[result->status], "%s", result->error.text);
}

bool admin_read_body(struct http_call *call, body_reader *reader, struct command *command)
{
    json_t *body = http_body(call);
    struct field_error field_error;

    if (body && reader(body, command, &field_error))
        return true;
    if (body)
        http_fail_error(call, 400, field_error.field, &field_error.err);
    return false;
}

/* A POST answers with a count, and any other method with its target as it is afterwards. */
static void on_done(void *call, const struct command *command, const struct command_result *result)
{
    if (!admin_succeeded(call, result))
        return;
    if (strcmp(command_types[command->kind].method, "POST") == 0)
        http_reply(call, 200, json_pack("{s:o}", "sessions", json_count(result->count)));
    else if (command->target.session_id)
        admin_show_session(call, http_arg(call));
    else
        admin_show_route(call, http_arg(call));
}

static void submit(struct admin *admin, struct http_call *call, struct command *command)
{
    if (admin_read_body(call, body_read_command, command) &&
        (!command->destination[0] ||
         admin_find_route(admin, call, command->destination, "destination")))
        commands_submit(admin->control, command, on_done, call);
    link_spec_unref(command->link.netem[UP]);
    link_spec_unref(command->link.netem[DOWN]);
}

void admin_command_route(struct http_call *call, void *arg)
{
    struct command command = admin_command(call, (enum command_kind)http_variant(call));
    struct route *route = admin_find_route(arg, call, http_param(call), "name");

    if (!route)
        return;
    text_copy(command.target.route, sizeof command.target.route, route_spec_of(route)->name);
    submit(arg, call, &command);
}

void admin_command_session(struct http_call *call, void *arg)
{
    struct command command = admin_command(call, (enum command_kind)http_variant(call));

    if (admin_parse_id(call, http_param(call), NULL, &command.target.session_id))
        submit(arg, call, &command);
}
