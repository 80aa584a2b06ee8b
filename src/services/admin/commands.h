/* Turns calls into commands. Whatever returns false has answered the call. */
#pragma once

#include "services/admin/admin.h"
#include "services/admin/bodies.h"

/* For the paths in command_types[]. The call's variant is the command's kind. */
admin_handler admin_command_route, admin_command_session;

/* A command in the caller's name. */
struct command admin_command(const struct http_call *call, enum command_kind kind);
bool admin_succeeded(struct http_call *call, const struct command_result *result);
/* With one of bodies.h's readers. */
bool admin_read_body(struct http_call *call, body_reader *reader, struct command *command);
