/* Reads the admin API's JSON bodies into commands. It looks nothing up and does no I/O. */
#pragma once

#include "config/config.h"
#include "model/command.h"

struct field_error {
    char field[CONFIG_FIELD_SIZE];
    struct error err;
};

typedef bool body_reader(json_t *body, struct command *command, struct field_error *field_error);

/* What the command's row takes. The caller owns the link's specs, even on failure. */
body_reader body_read_command;
/* Makes `command` a ban or a mute, whose target has either a range or a session. */
body_reader body_read_sanction;
/* A list of bans. `command` gets its route, and the reason and duration of its plain lines. */
body_reader body_read_import;
/* For a call that takes no fields, and has no command. */
body_reader body_read_nothing;

bool admin_parse_sanction_kind(const char *text, enum sanction_kind *kind, struct error *err);
