#include "games/ddnet/stream/dispatch.h"

#include "games/ddnet/hub/hub.h"
#include "games/ddnet/listing/listing.h"
#include "games/ddnet/moderation/mute.h"
#include "games/ddnet/moderation/naming.h"
#include "games/ddnet/moderation/roster.h"
#include "games/ddnet/rcon/login.h"
#include "games/ddnet/rcon/rcon.h"
#include "games/ddnet/rules/names.h"
#include "games/ddnet/rules/rules.h"

#include <string.h>

enum { INPUT_PLAYER_FLAGS = 6 };

static void see_input(struct protocol_context *ctx, struct reader r)
{
    struct player_input input = { 0 };
    int32_t bytes;

    if (!ddnet_read_int(&r, &input.acked) || !ddnet_read_int(&r, &input.tick) ||
        !ddnet_read_int(&r, &bytes) || bytes < 0)
        return;
    for (; input.count < MIN((uint32_t)bytes / 4, INPUT_VALUES_MAX); input.count++) {
        if (!ddnet_read_int(&r, &input.values[input.count]))
            return;
    }
    if (ddnet_player_of(ctx)->wire->input_shows_spectating)
        ddnet_spectator_see_flags(&ddnet_player_of(ctx)->travel.spectator,
                                  input.values[INPUT_PLAYER_FLAGS]);
    if (ctx->route->records_inputs)
        protocol_record_input(ctx, &input);
}

static void see_from_client(struct protocol_context *ctx, const struct ddnet_message *message)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct reader r = message->fields;
    const char *text;

    switch (message->kind) {
    case DDNET_CLIENTVER:
        if (reader_skip(&r, DDNET_UUID_BYTES))
            ddnet_read_int(&r, &player->version);
        break;
    case DDNET_CL_ISDDNETLEGACY:
        if (player->version == 0)
            ddnet_read_int(&r, &player->version);
        break;
    case DDNET_INFO:
        player->loading = true;
        break;
    case DDNET_RCON_AUTH:
        ddnet_login_see_attempt(&player->staff, message);
        break;
    case DDNET_ENTERGAME:
        player->loading = false;
        ddnet_mute_remind(ctx);
        break;
    case DDNET_CL_SAY:
        player->loading = false;
        text = ddnet_message_text(message);
        /* With a timeout code the player may take over an older slot, and that slot's id. */
        if (player->wire->timeout_reclaims_slot && text && text[0] == '/' &&
            strcasestr(text, "timeout"))
            player->game_id = -1;
        break;
    default:
        break;
    }
}

static void see_from_server(struct protocol_context *ctx, const struct ddnet_message *message)
{
    switch (message->kind) {
    case DDNET_MAP_CHANGE:
        ddnet_player_of(ctx)->loading = true;
        ddnet_player_of(ctx)->naming.started = false;
        break;
    case DDNET_CAPABILITIES:
        ddnet_player_of(ctx)->is_server_ddnet = true;
        break;
    case DDNET_SV_CHAT:
        ddnet_player_of(ctx)->loading = false;
        ddnet_naming_see_chat(ctx, message);
        break;
    case DDNET_SV_CLIENTINFO:
        ddnet_roster_see_client_info(ddnet_route_of(ctx), ddnet_player_of(ctx), message);
        break;
    case DDNET_RCON_AUTH_STATUS:
    case DDNET_RCON_AUTH_ON:
    case DDNET_RCON_AUTH_OFF:
    case DDNET_RCON_LINE:
        ddnet_rcon_see(ctx, message);
        break;
    default:
        ddnet_listing_see_message(ctx, message);
        break;
    }
}

static bool dispatch_up(struct protocol_context *ctx, struct ddnet_edit *edit)
{
    const struct ddnet_message *message = &edit->message;
    bool is_hub = ddnet_settings_of(ctx->route->spec)->portal_count > 0;

    if (ddnet_player_of(ctx)->conduct.is_kicked)
        return false;
    if (message->kind == DDNET_INPUT) {
        if (is_hub || ctx->route->records_inputs)
            see_input(ctx, message->fields);
        return ddnet_rules_apply(ctx, edit);
    }
    /* A server ignores these unless they are vital. */
    if (edit->vital) {
        see_from_client(ctx, message);
        if (ddnet_rcon_is_for_us(ctx, message)) {
            ddnet_rcon_run(ctx, ddnet_message_text(message));
            return false;
        }
    }
    if (ddnet_rcon_forbids(ctx, message)) {
        protocol_log(ctx, LOG_DEBUG, "forced vote dropped", FIELD_TEXT("reason", "not logged in"));
        return false;
    }
    if (!ddnet_mute_apply(ctx, edit) || !ddnet_rules_apply(ctx, edit) ||
        !ddnet_name_rules_apply(ctx, edit))
        return false;
    if (is_hub && edit->vital)
        ddnet_spectator_see_request(&ddnet_player_of(ctx)->travel.spectator, message);
    return !edit->vital || ddnet_naming_apply(ctx, edit);
}

bool ddnet_dispatch(struct protocol_context *ctx, enum direction direction,
                    const struct ddnet_chunk *chunk, struct ddnet_edit *edit)
{
    edit->direction = direction;
    edit->vital = chunk->vital;
    edit->message = ddnet_message_of(ddnet_player_of(ctx)->wire, chunk->body, chunk->len);
    if (direction == UP)
        return dispatch_up(ctx, edit);
    /* We look before the rules do: what they hide from the player has still happened. */
    if (edit->vital)
        see_from_server(ctx, &edit->message);
    ddnet_hub_see(ctx, &edit->message);
    return ddnet_rules_apply(ctx, edit);
}

/* A client can put off a message's turn by withholding acks, so a logout cannot wait for it. */
void ddnet_dispatch_ahead(struct protocol_context *ctx, enum direction direction,
                          const struct ddnet_chunk *chunk)
{
    unsigned kind = ddnet_message_of(ddnet_player_of(ctx)->wire, chunk->body, chunk->len).kind;

    if (direction == DOWN && ddnet_rcon_changes_login(kind))
        ddnet_player_of(ctx)->staff.login = DDNET_LOGGED_OUT;
}

bool ddnet_dispatch_would_change(struct protocol_context *ctx, enum direction direction,
                                 const struct ddnet_chunk *chunk)
{
    struct ddnet_message message =
        ddnet_message_of(ddnet_player_of(ctx)->wire, chunk->body, chunk->len);

    if (direction == UP &&
        (ddnet_player_of(ctx)->conduct.is_kicked || ddnet_name_rules_would_change(ctx, &message) ||
         ddnet_rcon_is_for_us(ctx, &message) || ddnet_rcon_forbids(ctx, &message) ||
         ddnet_mute_covers(ctx, &message) || ddnet_naming_would_change(ctx, &message)))
        return true;
    return ddnet_rules_would_change(ctx, direction, &message);
}
