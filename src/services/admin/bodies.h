/* Reads the admin API's JSON bodies into commands. It looks nothing up and does no I/O. */
#pragma once

#include "config/config.h"
#include "model/command.h"

struct field_error {
    char field[CONFIG_FIELD_SIZE];
    struct error err;
};

/* On success the caller owns the specs. */
bool body_read_link(json_t *body, struct link_change *change, struct field_error *field_error);
/* For COMMAND_KICK or COMMAND_MOVE, whichever `command` is. */
bool body_read_order(json_t *body, struct command *command, struct field_error *field_error);
/* Makes `command` a ban or a mute, whose target has either a range or a session. */
bool body_read_sanction(json_t *body, struct command *command, struct field_error *field_error);
bool body_check_empty(json_t *body, struct field_error *field_error);

/* An address or a range; or a client as the API shows it, whose port is left out. */
bool admin_parse_range(const char *text, struct cidr *range, struct error *err);
bool admin_parse_sanction_kind(const char *text, enum sanction_kind *kind, struct error *err);
