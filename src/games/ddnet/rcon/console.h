/* The text of the remote console: the proxy_ commands, and those of the server's lines we read. */
#pragma once

#include "base/error.h"
#include "games/ddnet/settings.h"
#include "model/command.h"
#include "model/route_spec.h"

enum { DDNET_GAME_ID_MAX = 255 };

/* One form of a command. proxy_help has no kind, takes nothing and needs no right. */
struct ddnet_command_type {
    struct console_form form;
    unsigned index;
    enum command_kind kind;
    unsigned takes;
    unsigned right;
};

struct ddnet_request {
    struct ddnet_command_type type;
    int32_t game_id;        /* For AT_ID, which leaves the command's range to the caller. */
    struct command command; /* All but who gave it, and on which route it holds. */
};

struct ddnet_usage {
    char text[80];
};

/* They are numbered from 0 without gaps. False past the last. */
bool ddnet_command_at(unsigned index, struct ddnet_command_type *out);
/* "proxy_ban_ip <ip> <minutes> [reason]" */
struct ddnet_usage ddnet_command_usage(const struct ddnet_command_type *type);
/* "s[ip] i[minutes] ?r[reason]", which a client shows while the command is typed. */
struct ddnet_usage ddnet_command_parameters(const struct ddnet_command_type *type);

/* Whether the line's first word begins with "proxy_". */
bool ddnet_command_is_ours(const char *line);
/* On failure, out->type.form.name is NULL if there is no such command. */
bool ddnet_command_parse(const char *line, struct ddnet_request *out, struct error *err);

/* The line that follows a login. On failure the role is empty. */
bool ddnet_login_parse(const char *line, char role[RCON_ROLE_NAME_MAX + 1]);

/* One player in the output of `status`. */
struct ddnet_status {
    int32_t game_id;
    bool has_addr;
    struct addr addr;
    bool has_name;
    char name[PLAYER_NAME_MAX + 1];
    bool is_sixup;
};

/* Matches from the start of the line, where no player's text can stand. */
bool ddnet_status_parse(const char *line, struct ddnet_status *out);
