#include "games/ddnet/rcon/rcon.h"

#include "base/span.h"
#include "base/text.h"
#include "games/ddnet/fast/pin.h"
#include "games/ddnet/moderation/mute.h"
#include "games/ddnet/moderation/roster.h"
#include "games/ddnet/rcon/login.h"
#include "games/ddnet/rcon/report.h"
#include "games/ddnet/rcon/roles.h"
#include "games/ddnet/stream/inject.h"

#include <stdio.h>
#include <string.h>

/* A server that has restarted, or has timed the player out, ends the login without a word. */
#define LOGIN_LAPSES_AFTER_NS (100 * NS_PER_S)

/* A route's server may be someone else's, and can call any of its players an admin. */
static const struct rate command_rate = { 64, 50 * NS_PER_MS };

/* What a reply needs to know of its request. `submitted` sets it apart from DDNET_HUB_TAG. */
union tag {
    struct {
        bool submitted;
        uint8_t type;
        uint16_t logins;
        int32_t game_id;
    };
    uint64_t bits;
};

/* NULL if the route's settings do not name it. A reload may change that. */
static const struct rcon_role *role_of(const struct protocol_context *ctx)
{
    const struct rcon_roles *roles = &ddnet_settings_of(ctx->route->spec)->rcon_roles;
    size_t place = ddnet_roles_find(roles, ddnet_player_of(ctx)->staff.role);

    return place < roles->count ? &roles->items[place] : NULL;
}

static bool has_right(const struct protocol_context *ctx, unsigned right)
{
    const struct rcon_role *role = role_of(ctx);

    return role && (role->rights & right) == right;
}

static bool has_reach(const struct protocol_context *ctx)
{
    return ddnet_settings_of(ctx->route->spec)->rcon_scope != RCON_SCOPE_NONE;
}

static void send_completion(struct protocol_context *ctx, const struct ddnet_command_type *type,
                            bool add)
{
    uint8_t body[DDNET_BODY_MAX];
    struct writer w = writer_of(body, sizeof body);

    ddnet_write_id(&w, ddnet_player_of(ctx)->wire, add ? DDNET_RCON_CMD_ADD : DDNET_RCON_CMD_REM);
    ddnet_write_string(&w, type->form.name, SIZE_MAX);
    if (add) {
        ddnet_write_string(&w, type->form.help, SIZE_MAX);
        ddnet_write_string(&w, ddnet_command_parameters(type).text, SIZE_MAX);
    }
    ddnet_inject(ctx, DOWN, &w);
}

/* A login at another level comes without a logout, so some may have to be taken back. */
static void offer_completions(struct protocol_context *ctx)
{
    struct ddnet_staff *staff = &ddnet_player_of(ctx)->staff;
    struct ddnet_command_type type;

    _Static_assert(COMMAND_KINDS * CONSOLE_FORMS < 64, "every form has a bit in `offered`");
    for (unsigned i = 0; ddnet_command_at(i, &type); i++) {
        bool allowed = has_reach(ctx) && has_right(ctx, type.right);

        if (allowed != (staff->offered >> i & 1)) {
            send_completion(ctx, &type, allowed);
            staff->offered ^= UINT64_C(1) << i;
        }
    }
}

bool ddnet_rcon_changes_login(unsigned kind)
{
    return kind == DDNET_RCON_AUTH_STATUS || kind == DDNET_RCON_AUTH_ON ||
           kind == DDNET_RCON_AUTH_OFF;
}

bool ddnet_rcon_forbids(const struct protocol_context *ctx, const struct ddnet_message *message)
{
    struct ddnet_value force;

    return message->kind == DDNET_CL_CALLVOTE && ddnet_message_field(message, "force", &force) &&
           force.number != 0 && ddnet_player_of(ctx)->staff.login != DDNET_LOGGED_IN;
}

static void see_auth_status(struct ddnet_staff *staff, const struct ddnet_message *message)
{
    struct ddnet_value status;
    bool authed = message->kind == DDNET_RCON_AUTH_ON ||
                  (ddnet_message_field(message, "authed", &status) && status.number != 0);

    staff->login = authed ? DDNET_LEVEL_COMES_NEXT : DDNET_LOGGED_OUT;
    staff->logins++;
    if (authed)
        ddnet_login_confirm(staff);
    else
        staff->offered = 0;
}

static void explain_no_rights(struct protocol_context *ctx)
{
    const char *role = ddnet_player_of(ctx)->staff.role;

    if (*role)
        ddnet_console_print(ctx,
                            "proxy: the role \"%s\" may not use the proxy's commands, because "
                            "[rcon_levels] does not name it",
                            role);
    else
        ddnet_console_print(ctx, "proxy: the server's login line was not understood, so your role "
                                 "is not known and you may not use the proxy's commands");
}

static void see_login_line(struct protocol_context *ctx, const char *line)
{
    struct ddnet_staff *staff = &ddnet_player_of(ctx)->staff;
    struct ddnet_route *route = ddnet_route_of(ctx);

    staff->login = DDNET_LOGGED_IN;
    if (!ddnet_login_parse(line, staff->role) && !route->warned_of_login) {
        route->warned_of_login = true;
        protocol_log(
            ctx, LOG_WARN, "rcon login not understood, so proxy_* commands are refused",
            FIELD_TEXT("line", ddnet_text_is_secret(DDNET_RCON_LINE, line) ? "(hidden)" : line));
    }
    ddnet_login_rank(staff, ctx->route->spec);
    ddnet_mute_check(ctx);
    if (has_reach(ctx) && !role_of(ctx))
        explain_no_rights(ctx);
    offer_completions(ctx);
}

void ddnet_rcon_see(struct protocol_context *ctx, const struct ddnet_message *message)
{
    struct ddnet_staff *staff = &ddnet_player_of(ctx)->staff;
    const char *line = ddnet_message_text(message);
    struct ddnet_status status;

    if (line)
        ddnet_login_see_line(staff, line);
    if (ddnet_rcon_changes_login(message->kind)) {
        see_auth_status(staff, message);
        if (staff->login == DDNET_LOGGED_OUT)
            ddnet_mute_check(ctx);
    } else if (staff->login == DDNET_LEVEL_COMES_NEXT) {
        see_login_line(ctx, line ? line : "");
    } else if (staff->login == DDNET_LOGGED_IN && line && ddnet_status_parse(line, &status)) {
        ddnet_roster_learn(ddnet_route_of(ctx), &status);
    }
}

bool ddnet_rcon_is_for_us(struct protocol_context *ctx, const struct ddnet_message *message)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);
    const char *line;

    if (message->kind != DDNET_RCON_CMD || player->staff.login != DDNET_LOGGED_IN ||
        ctx->now_ns > ddnet_heard_ns(ctx, DOWN) + LOGIN_LAPSES_AFTER_NS)
        return false;
    line = ddnet_message_text(message);
    return line && ddnet_command_is_ours(line);
}

static void print_help(struct protocol_context *ctx)
{
    struct ddnet_command_type type;

    ddnet_console_print(ctx, "proxy: commands at the %s level (%s)",
                        ddnet_player_of(ctx)->staff.role, ddnet_scope_text(ctx).text);
    for (unsigned i = 0; ddnet_command_at(i, &type); i++)
        if (has_right(ctx, type.right))
            ddnet_console_print(ctx, "proxy:   %s - %s", ddnet_command_usage(&type).text,
                                type.form.help);
}

static bool resolve_game_id(struct protocol_context *ctx, struct ddnet_request *request)
{
    const struct ddnet_player *target =
        ddnet_roster_by_game_id(ddnet_route_of(ctx), request->game_id);

    if (!target) {
        ddnet_console_print(ctx,
                            "proxy: id %d is not known. The proxy learns ids when anyone here "
                            "runs status; or use the address from proxy_status.",
                            request->game_id);
        return false;
    }
    request->command.target.range = span_of_ip(&target->session->peer.addr.ip);
    return true;
}

static bool is_too_wide(const struct protocol_context *ctx, const struct ddnet_request *request)
{
    const struct command *command = &request->command;
    const struct span *range = &command->target.range;

    return request->type.form.target == AT_IP && command_hits_players(command) &&
           ddnet_player_of(ctx)->staff.level < LEVEL_ADMIN && !has_right(ctx, RIGHT_RANGES) &&
           span_is_wider(range, ip_is_v4(&range->first) ? IPV4_PREFIX_BITS + 24 : 48);
}

static void submit(struct protocol_context *ctx, struct ddnet_request *request)
{
    const struct route_spec *spec = ctx->route->spec;
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct command *command = &request->command;
    union tag tag = { { true, (uint8_t)request->type.index, player->staff.logins,
                        request->game_id } };
    char by[2 * ACTOR_MAX];

    command->tag = tag.bits;
    command->hides_addresses = !has_right(ctx, RIGHT_ADDRESSES);
    if (ddnet_settings_of(spec)->rcon_scope == RCON_SCOPE_ROUTE)
        text_copy(command->target.route, sizeof command->target.route, spec->name);
    snprintf(by, sizeof by, "%s '%s' at %s on %s", player->staff.role, player->naming.shown,
             addr_text(&ctx->session->peer.addr).text, spec->name);
    text_copy(command->by, sizeof command->by, by);
    memcpy(command->login, player->staff.key, sizeof command->login);
    command->level = player->staff.level;
    text_copy(command->origin, sizeof command->origin, spec->name);
    if (!bucket_take(&player->staff.commands, command_rate, 1, ctx->now_ns) ||
        !protocol_submit(ctx, command))
        ddnet_console_print(ctx, "proxy: busy, so %s was not run. Try again.",
                            request->type.form.name);
}

void ddnet_rcon_run(struct protocol_context *ctx, const char *line)
{
    struct ddnet_request request;
    struct error err;
    bool parsed = ddnet_command_parse(line, &request, &err);

    if (!has_reach(ctx)) {
        ddnet_console_print(ctx, "proxy: this server's staff may not use the proxy's commands (%s)",
                            ddnet_scope_text(ctx).text);
    } else if (!role_of(ctx)) {
        explain_no_rights(ctx);
    } else if (!request.type.form.name) {
        ddnet_console_print(ctx, "proxy: %s", err.text);
    } else if (!has_right(ctx, request.type.right)) {
        ddnet_console_print(ctx, "proxy: access denied: %s is not allowed at the %s level",
                            request.type.form.name, ddnet_player_of(ctx)->staff.role);
    } else if (!parsed) {
        ddnet_console_print(ctx, "proxy: %s", err.text);
        ddnet_console_print(ctx, "proxy: usage: %s", ddnet_command_usage(&request.type).text);
    } else if (request.command.kind == COMMAND_HISTORY && request.command.target.has_range &&
               !has_right(ctx, RIGHT_ADDRESSES)) {
        /* Halving a range again and again would tell anyone's address. */
        ddnet_console_print(ctx, "proxy: access denied: the %s level may search by name only",
                            ddnet_player_of(ctx)->staff.role);
    } else if (is_too_wide(ctx, &request)) {
        ddnet_console_print(ctx,
                            "proxy: access denied: a range wider than /24 (IPv6: /48) is not "
                            "allowed at the %s level, which lacks the right \"ranges\"",
                            ddnet_player_of(ctx)->staff.role);
    } else if (!request.type.right) {
        print_help(ctx);
    } else if (request.type.form.target != AT_ID || resolve_game_id(ctx, &request)) {
        submit(ctx, &request);
    }
}

void ddnet_rcon_reply(struct protocol_context *ctx, const struct command *command,
                      const struct command_result *result)
{
    const struct ddnet_staff *staff = &ddnet_player_of(ctx)->staff;
    union tag tag = { .bits = command->tag };
    struct ddnet_request request = { .game_id = tag.game_id, .command = *command };

    ddnet_command_at(tag.type, &request.type);
    if (staff->login == DDNET_LOGGED_IN && staff->logins == tag.logins)
        ddnet_rcon_report(ctx, &request, result, has_right(ctx, RIGHT_ADDRESSES));
}
