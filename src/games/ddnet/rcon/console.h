/* The text of the remote console: the proxy_ commands, and those of the server's lines we read. */
#pragma once

#include "base/error.h"
#include "model/command.h"
#include "model/route_spec.h"

enum { DDNET_GAME_ID_MAX = 255 };

struct ddnet_command_type {
    const char *name;
    const char *help;
    enum command_kind kind;
    unsigned right; /* An enum rcon_right. proxy_help needs none, and has no kind. */
    enum { DDNET_AT_NOBODY, DDNET_AT_IP, DDNET_AT_ID } target;
    enum { DDNET_NO_MORE, DDNET_MINUTES, DDNET_SECONDS, DDNET_DESTINATION } argument;
    bool takes_reason;
};

enum { DDNET_COMMAND_TYPES = 13 };
extern const struct ddnet_command_type ddnet_command_types[DDNET_COMMAND_TYPES];

struct ddnet_request {
    const struct ddnet_command_type *type;
    int32_t game_id;        /* For DDNET_AT_ID, which leaves the command's range to the caller. */
    struct command command; /* All but who gave it, and on which route it holds. */
};

struct ddnet_usage {
    char text[80];
};

/* "proxy_ban_ip <ip> <minutes> [reason]" */
struct ddnet_usage ddnet_command_usage(const struct ddnet_command_type *type);
/* "s[ip] i[minutes] ?r[reason]", which a client shows while the command is typed. */
struct ddnet_usage ddnet_command_parameters(const struct ddnet_command_type *type);

/* Whether the line's first word begins with "proxy_". */
bool ddnet_command_is_ours(const char *line);
/* On failure, out->type is NULL if there is no such command. */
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
