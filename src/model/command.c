#include "model/command.h"

#include "base/clock.h"
#include "base/writer.h"

#include <stdio.h>
#include <string.h>

/* In the order of the help texts. A test holds the paths against docs/openapi.yaml. */
/* clang-format off */
const struct command_type command_types[COMMAND_KINDS] = {
    [COMMAND_SESSIONS] = {
        "sessions", .right = RIGHT_STATUS,
        .console = { { "proxy_status", AT_NOBODY, "List the players" } } },
    [COMMAND_FIND] = {
        "find", TAKES_NAME, .right = RIGHT_STATUS,
        .console = { { "proxy_find", AT_NOBODY, "Say on which instance and route a player is" } } },
    [COMMAND_SANCTIONS] = {
        "sanctions", TAKES_SEARCH, .right = RIGHT_BANS,
        .console = { { "proxy_bans", AT_NOBODY, "List the bans and mutes, newest first" } } },
    [COMMAND_HISTORY] = {
        "history", .right = RIGHT_BANS, .console = {
            { "proxy_history", AT_IP_OR_NAME, "List past kicks, bans, mutes, moves and lifts" } } },
    [COMMAND_KICK] = {
        "kick", TAKES_REASON, "kicked {who}", .shared = true,
        .method = "POST", .session_path = "/v1/sessions/{id}/kick", .ctl_help = "End a session",
        .right = RIGHT_KICK, .console = {
            { "proxy_kick_ip", AT_IP, "Disconnect the players at an address or range" },
            { "proxy_kick_id", AT_ID, "Disconnect the players at this player's address" } } },
    [COMMAND_MOVE] = {
        "move", TAKES_DESTINATION | TAKES_HTTP_REASON, "sent {who} to {destination}",
        .shared = true, .method = "POST", .session_path = "/v1/sessions/{id}/move",
        .ctl_help = "Redirect a DDNet player", .right = RIGHT_MOVE, .console = {
            { "proxy_move_ip", AT_IP, "Send the players at an address or range to another server" },
            { "proxy_move_id", AT_ID,
              "Send the players at this player's address to another server" } } },
    [COMMAND_BAN] = {
        "ban", TAKES_MINUTES | TAKES_REASON, "banned {target} {term}, {players} affected",
        .right = RIGHT_BAN, .console = {
            { "proxy_ban_ip", AT_IP, "Ban an address or range (0 minutes: until lifted)" },
            { "proxy_ban_id", AT_ID, "Ban this player's address (0 minutes: until lifted)" } } },
    [COMMAND_UNBAN] = {
        "unban", .done = "unbanned {target}", .right = RIGHT_BAN,
        .console = { { "proxy_unban_ip", AT_IP, "Lift a ban" } } },
    [COMMAND_MUTE] = {
        "mute", TAKES_SECONDS | TAKES_REASON, "muted {target} {term}, {players} affected",
        .right = RIGHT_MUTE, .console = {
            { "proxy_mute_ip", AT_IP, "Mute an address or range (0 seconds: until lifted)" },
            { "proxy_mute_id", AT_ID, "Mute this player's address (0 seconds: until lifted)" } } },
    [COMMAND_UNMUTE] = {
        "unmute", .done = "unmuted {target}", .right = RIGHT_MUTE,
        .console = { { "proxy_unmute_ip", AT_IP, "Lift a mute" } } },
    [COMMAND_SET_LINK] = {
        "set link", TAKES_LINK, .method = "PUT",
        .route_path = "/v1/routes/{name}/netem", .session_path = "/v1/sessions/{id}/netem" },
    [COMMAND_RESTORE_LINK] = {
        "restore link", .method = "DELETE",
        .route_path = "/v1/routes/{name}/netem", .session_path = "/v1/sessions/{id}/netem" },
    [COMMAND_REBIND] = {
        "rebind", TAKES_REBIND, "rebound {who}", .method = "POST",
        .session_path = "/v1/sessions/{id}/rebind",
        .ctl_help = "Give a session a new source port" },
    [COMMAND_DRAIN] = { "drain", .method = "PUT", .route_path = "/v1/routes/{name}/drain" },
    [COMMAND_UNDRAIN] = { "undrain", .method = "DELETE", .route_path = "/v1/routes/{name}/drain" },
};
/* clang-format on */

bool command_hits_players(const struct command *command)
{
    return command->kind == COMMAND_KICK || command->kind == COMMAND_MOVE ||
           command->kind == COMMAND_BAN || command->kind == COMMAND_MUTE;
}

bool command_is_shared(const struct command *command)
{
    const struct selector *target = &command->target;

    return command_types[command->kind].shared && target->has_range && !target->route[0] &&
           !target->session_id;
}

bool command_parse_range(const char *text, struct span *range, struct error *err)
{
    struct addr client;

    if (!addr_parse(text, &client, err))
        return span_parse(text, range, err);
    *range = span_of_ip(&client.ip);
    return true;
}

struct command_text command_count_text(size_t count, const char *noun)
{
    struct command_text out;

    snprintf(out.text, sizeof out.text, "%zu %s%s", count, noun, count == 1 ? "" : "s");
    return out;
}

struct command_text command_term_text(int64_t ms, bool ends)
{
    struct command_text out = { "until lifted" };

    if (ends)
        snprintf(out.text, sizeof out.text, "for %s", time_left_text(ms).text);
    return out;
}

struct command_text command_author_text(const char *by, bool shows_by, enum level level,
                                        const char *login)
{
    const char *who = shows_by || level == LEVEL_RULE ? by : level_name(level);
    struct command_text out;
    struct writer w = writer_of(out.text, sizeof out.text);

    if (who && *who)
        writer_printf(&w, " by %s", who);
    if (*login)
        writer_printf(&w, " (login %s)", login);
    writer_finish(&w);
    return out;
}

struct command_text command_names_text(const struct name_list *names)
{
    enum { SHOWN_MAX = 3 };
    struct command_text out;
    struct writer w = writer_of(out.text, sizeof out.text);
    size_t count = 0;

    for (const char *name = NULL; (name = name_list_next(names, name));)
        if (count++ < SHOWN_MAX)
            writer_printf(&w, " '%s'", name);
    if (count > SHOWN_MAX)
        writer_text(&w, " and others");
    writer_finish(&w);
    return out;
}

struct command_text command_sanction_text(const struct sanction *sanction, int64_t now_ms,
                                          bool shows_by)
{
    struct command_text out;
    struct writer w = writer_of(out.text, sizeof out.text);

    writer_printf(
        &w, "a %s %s%s", sanction_kind_name(sanction->kind),
        command_term_text(sanction->until_ms - now_ms, sanction->until_ms).text,
        command_author_text(sanction->by, shows_by, sanction->level, sanction->login).text);
    writer_finish(&w);
    return out;
}

static bool skip(const char **text, const char *word)
{
    bool found = strncmp(*text, word, strlen(word)) == 0;

    *text += found ? strlen(word) : 0;
    return found;
}

struct command_text command_done_text(const struct command *command, const char *target,
                                      size_t count)
{
    struct command_text players = count == COUNT_UNKNOWN
                                      ? (struct command_text){ "an unknown number of players" }
                                      : command_count_text(count, "player");
    struct command_text out;
    struct writer w = writer_of(out.text, sizeof out.text);
    bool at_range = command->target.has_range;

    for (const char *rest = command_types[command->kind].done; *rest;) {
        if (skip(&rest, "{who}"))
            writer_printf(&w, "%s%s%s", at_range ? players.text : "", at_range ? " at " : "",
                          target);
        else if (skip(&rest, "{target}"))
            writer_text(&w, target);
        else if (skip(&rest, "{players}"))
            writer_text(&w, players.text);
        else if (skip(&rest, "{term}"))
            writer_text(&w, command_term_text(command->duration_ms, command->duration_ms).text);
        else if (skip(&rest, "{destination}"))
            writer_text(&w, command->destination);
        else
            writer_u8(&w, (uint8_t)*rest++);
    }
    writer_finish(&w);
    return out;
}

const char *obstacle_text(enum obstacle obstacle)
{
    static const char *const texts[] = {
        [OBSTACLE_NONE] = "is open",
        [OBSTACLE_DRAINING] = "takes no new players",
        [OBSTACLE_FULL] = "is full",
        [OBSTACLE_IP_CAP] = "has too many players from that address",
        [OBSTACLE_BANNED] = "has a ban on the player",
        [OBSTACLE_DENIED] = "does not allow the player's address",
        [OBSTACLE_OUT_OF_REACH] = "does not listen on an address that the player can reach",
        [OBSTACLE_DIALECT] = "does not take the player's version of the game",
    };

    return texts[obstacle];
}
