#include "games/ddnet/hub/hub.h"

#include "base/saved.h"
#include "base/text.h"
#include "games/ddnet/disconnect.h"
#include "games/ddnet/stream/inject.h"

#include <stdio.h>

/* A client says CLOSE once as it leaves. If that is lost, its silence has to tell. */
#define GONE_AFTER_NS (5 * NS_PER_S)
#define LEAVES_WITHIN_NS (30 * NS_PER_S)
/* For the fallback to answer, and the client to leave. */
#define EVACUATION_NS (4 * NS_PER_S)
#define SERVER_DOWN "The server is down"

enum { FIRST_VERSION_WITH_REDIRECT = 17020 };

/* A rule lets a player's chat cause moves, and each one takes the control thread's time. */
static const struct rate move_rate = { 4, NS_PER_S };

/* One more than the index of the first portal that this tuning marks, or 0. */
static size_t marked_portal(const struct ddnet_settings *spec, const struct ddnet_message *message)
{
    int32_t values[DDNET_TUNINGS];

    ddnet_read_tuning(message, values);
    for (size_t i = 0; i < spec->portal_count; i++) {
        const struct portal *portal = &spec->portals[i];

        if (values[portal->tune] == portal->marker)
            return i + 1;
    }
    return 0;
}

static void see_tuning(struct ddnet_travel *travel, size_t portal)
{
    /* The same tuning often comes twice. */
    if (portal == travel->portal)
        return;
    travel->portal = portal;
    travel->arrived = portal != 0;
    if (travel->arrived)
        ddnet_spectator_check(&travel->spectator);
}

void ddnet_hub_see(struct protocol_context *ctx, const struct ddnet_message *message)
{
    const struct ddnet_settings *spec = ddnet_settings_of(ctx->route->spec);
    struct ddnet_travel *travel = &ddnet_player_of(ctx)->travel;

    if (spec->portal_count == 0)
        return;
    switch (message->kind) {
    case DDNET_SV_TUNEPARAMS:
        see_tuning(travel, marked_portal(spec, message));
        break;
    case DDNET_SV_TEAM:
    case DDNET_SV_KILLMSG: /* In 0.6 the only sign when the server makes a player a spectator. */
        ddnet_spectator_check(&travel->spectator);
        break;
    case DDNET_MAP_CHANGE:
        see_tuning(travel, 0);
        ddnet_spectator_reset(&travel->spectator);
        break;
    case DDNET_SNAP:
    case DDNET_SNAPSINGLE:
    case DDNET_SNAPEMPTY:
        if (ddnet_spectator_is_reading(&travel->spectator))
            ddnet_spectator_see_snapshot(&travel->spectator, message);
        break;
    default:
        break;
    }
}

/* The snapshot that follows the tuning in its packet may yet show that only the camera moved. */
void ddnet_hub_decide(struct protocol_context *ctx)
{
    const struct ddnet_settings *spec = ddnet_settings_of(ctx->route->spec);
    struct ddnet_travel *travel = &ddnet_player_of(ctx)->travel;

    if (!travel->arrived)
        return;
    travel->arrived = false;
    /* The portals may have changed since. */
    if (ddnet_spectator_is_spectating(&travel->spectator) ||
        travel->portal - 1 >= spec->portal_count)
        travel->portal = 0;
    else
        ddnet_hub_ask_move(ctx, spec->portals[travel->portal - 1].destination, "portal",
                           LEVEL_NONE);
}

bool ddnet_hub_reads_snapshots(const struct protocol_context *ctx)
{
    return ddnet_settings_of(ctx->route->spec)->portal_count > 0 &&
           ddnet_spectator_is_reading(&ddnet_player_of(ctx)->travel.spectator);
}

bool ddnet_hub_reads(const struct protocol_context *ctx, unsigned kind)
{
    if (ddnet_settings_of(ctx->route->spec)->portal_count == 0)
        return false;
    if (kind == DDNET_INPUT)
        return ddnet_player_of(ctx)->wire->input_shows_spectating;
    /* A snapshot's further parts come right behind the packet that makes us read it. */
    return kind == DDNET_SNAP || (kind != DDNET_INPUTTIMING && ddnet_hub_reads_snapshots(ctx));
}

bool ddnet_hub_can_redirect(const struct ddnet_player *player)
{
    return player->version >= FIRST_VERSION_WITH_REDIRECT;
}

static bool submit_move(struct protocol_context *ctx, const char *destination, const char *by,
                        enum level level, bool evacuates)
{
    struct command command = {
        .kind = COMMAND_MOVE,
        .target.session_id = ctx->session->id,
        .level = level,
        .evacuates = evacuates,
        .tag = DDNET_HUB_TAG,
    };

    text_copy(command.destination, sizeof command.destination, destination);
    text_copy(command.by, sizeof command.by, by);
    return protocol_submit(ctx, &command);
}

void ddnet_hub_ask_move(struct protocol_context *ctx, const char *destination, const char *by,
                        enum level level)
{
    if (bucket_take(&ddnet_player_of(ctx)->travel.moves, move_rate, 1, ctx->now_ns) &&
        !submit_move(ctx, destination, by, level, false))
        ddnet_tell(ctx, "The way to %s is busy. Try again in a moment.", destination);
}

static void strand(struct protocol_context *ctx, const char *reason)
{
    ddnet_close_both(ctx, reason);
    protocol_end(ctx, "server down");
}

bool ddnet_hub_evacuate(struct protocol_context *ctx, const struct order *order)
{
    const char *fallback = ddnet_settings_of(ctx->route->spec)->fallback;
    struct ddnet_evacuation *evacuation = &ddnet_player_of(ctx)->travel.evacuation;
    char reason[DDNET_REASON_MAX + 1];

    if (!fallback[0] || !ddnet_player_of(ctx)->online)
        return false;
    /* Another try could take a player from their game just as a tunnel brings both servers back. */
    if (evacuation->down_since_ns != order->down_since_ns) {
        if (!submit_move(ctx, fallback, "fallback", LEVEL_NONE, true))
            return false;
        *evacuation =
            (struct ddnet_evacuation){ order->down_since_ns, ctx->now_ns + EVACUATION_NS };
    }
    if (!evacuation->refusal[0])
        return ctx->now_ns < evacuation->until_ns;
    if (!order->may_wait) {
        snprintf(reason, sizeof reason, SERVER_DOWN ", and its fallback %s", evacuation->refusal);
        strand(ctx, reason);
    }
    return true;
}

void ddnet_hub_review_watch(struct protocol_context *ctx)
{
    bool wanted = false;

    LIST_EACH (node, &ddnet_route_of(ctx)->players)
        if ((wanted = CONTAINER_OF(node, struct ddnet_player, node)->online))
            break;
    ctx->route->wants_watch = wanted;
}

/* Returns false if the player has been closed instead. */
static bool announce_fallback(struct protocol_context *ctx, const char *destination, uint16_t port)
{
    char reason[DDNET_REASON_MAX + 1];

    if (!ddnet_hub_can_redirect(ddnet_player_of(ctx))) {
        snprintf(reason, sizeof reason, SERVER_DOWN ". Connect to port %u to play on.", port);
        strand(ctx, reason);
        return false;
    }
    ddnet_tell(ctx, SERVER_DOWN ", so you are sent to %s.", destination);
    ddnet_release_chat(ddnet_player_of(ctx));
    return true;
}

void ddnet_hub_move(struct protocol_context *ctx, const struct order *order)
{
    const char *destination = order->destination;
    uint16_t port = order->port;
    struct ddnet_player *player = ddnet_player_of(ctx);
    uint8_t body[DDNET_MESSAGE_ID_MAX + DDNET_VARINT_MAX];
    struct writer w = writer_of(body, sizeof body);

    if (order->evacuates && !announce_fallback(ctx, destination, port))
        return;
    if (!ddnet_hub_can_redirect(player)) {
        ddnet_tell(ctx,
                   "To play on %s, connect to port %u at this address. "
                   "DDNet 17.2 or newer takes you there by itself.",
                   destination, port);
        protocol_log(ctx, LOG_INFO, "client too old to redirect, told where to connect",
                     FIELD_TEXT("destination", destination), FIELD_COUNT("port", port),
                     FIELD_INT("version", player->version));
        return;
    }
    ddnet_write_id(&w, player->wire, DDNET_REDIRECT);
    ddnet_write_int(&w, port);
    ddnet_inject(ctx, DOWN, &w);
    player->heard_ns[UP] = ctx->now_ns;
    player->travel.port = port;
    player->travel.leaving_until_ns = ctx->now_ns + LEAVES_WITHIN_NS;
    protocol_log(ctx, LOG_INFO, "redirecting player", FIELD_TEXT("destination", destination),
                 FIELD_COUNT("port", port));
    protocol_emit(ctx, EVENT_REDIRECT, destination, port);
}

/* The result's error may name the destination's own address, which players are not to learn. */
static const char *failure_text(const struct command_result *result)
{
    static const char *const texts[] = {
        [OBSTACLE_DRAINING] = "is closing",
        [OBSTACLE_FULL] = "is full",
        [OBSTACLE_IP_CAP] = "has too many players from your address",
        [OBSTACLE_BANNED] = "has banned you",
        [OBSTACLE_DENIED] = "does not allow your address",
        [OBSTACLE_OUT_OF_REACH] = "cannot be reached from your address",
        [OBSTACLE_DIALECT] = "does not take 0.7 clients",
    };

    if (result->obstacle != OBSTACLE_NONE)
        return texts[result->obstacle];
    return result->status == COMMAND_UNREACHABLE ? "is not answering" : "is not available";
}

void ddnet_hub_reply(struct protocol_context *ctx, const struct command *command,
                     const struct command_result *result)
{
    struct ddnet_evacuation *evacuation = &ddnet_player_of(ctx)->travel.evacuation;
    bool full = result->obstacle == OBSTACLE_FULL;
    bool may_pass = result->status == COMMAND_UNREACHABLE || full;

    if (result->status == COMMAND_DONE)
        return;
    /* Closed with the word "full", a client would keep connecting to the dead server. */
    if (command->evacuates)
        text_copy(evacuation->refusal, sizeof evacuation->refusal,
                  full ? "has no room" : failure_text(result));
    else
        ddnet_tell(ctx, "The server %s %s, so you stay here.%s", command->destination,
                   failure_text(result), may_pass ? " Try again later." : "");
}

uint64_t ddnet_hub_deadline(const struct ddnet_player *player)
{
    uint64_t heard_ns = player->heard_ns[UP];

    return heard_ns < player->travel.leaving_until_ns ? heard_ns + GONE_AFTER_NS : NEVER;
}

void ddnet_hub_wake(struct protocol_context *ctx)
{
    char reason[DDNET_REASON_MAX + 1];

    if (ddnet_hub_deadline(ddnet_player_of(ctx)) > ctx->now_ns)
        return;
    snprintf(reason, sizeof reason, "Moved to port %u", ddnet_player_of(ctx)->travel.port);
    ddnet_close_both(ctx, reason);
    protocol_end(ctx, "redirected");
}

void ddnet_hub_keep(struct protocol_context *ctx, struct saved *saved)
{
    struct ddnet_travel *travel = &ddnet_player_of(ctx)->travel;

    SAVED_UNSIGNED(saved, 1, travel->portal);
    SAVED_BOOL(saved, 2, travel->arrived);
    SAVED_UNSIGNED(saved, 3, travel->moves.full_at_ns);
    SAVED_UNSIGNED(saved, 4, travel->port);
    SAVED_UNSIGNED(saved, 5, travel->leaving_until_ns);
    SAVED_UNSIGNED(saved, 6, travel->evacuation.down_since_ns);
    SAVED_UNSIGNED(saved, 7, travel->evacuation.until_ns);
    saved_text(saved, 8, travel->evacuation.refusal, sizeof travel->evacuation.refusal);
    if (saved_enter(saved, 9, true)) {
        ddnet_spectator_keep(&travel->spectator, saved);
        saved_leave(saved);
    }
}
