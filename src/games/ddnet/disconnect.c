#include "games/ddnet/disconnect.h"

#include "base/clock.h"
#include "games/ddnet/player.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINGER_MS = 5000, TEXT_MAX = 2 * DDNET_REASON_MAX };

/* A client asks twice a second, so it hears the reason soon even when the bucket is empty. */
static const struct reply_rule refusal_rule = { .per_source = { 8, NS_PER_S },
                                                .max_sources = 4096,
                                                .total = { 100, 20 * NS_PER_MS } };
/* Apart from those, which a flood uses up. */
static const struct reply_rule proven_refusal_rule = { .per_source = { 8, NS_PER_S },
                                                       .max_sources = 4096,
                                                       .source_bucket = 1 };
static const struct rate repeat_rate = { 2, 200 * NS_PER_MS };

/* One of these words makes a DDNet client connect again after 5 s. */
static const char cut_off_reason[] =
    "The proxy has restarted. Your place is reserved: connect again";

/* Returned by value, like addr_text(). */
struct reason {
    char text[TEXT_MAX];
};

/* A client reconnects by itself if the reason holds one of these, even inside another word. */
static const struct {
    const char *word;
    size_t hyphen_at;
} reconnect_words[] = {
    { "full", 3 }, { "reserved", 2 }, { "timeout", 4 }, { "too weak connection", 12 }
};

static struct reason reason_of(const char *lead, const char *detail)
{
    struct reason reason = { "" };

    snprintf(reason.text, sizeof reason.text, "%s%s%s", lead, *detail ? ": " : "", detail);
    for (size_t i = 0; i < ARRAY_LEN(reconnect_words); i++) {
        for (char *found; (found = strcasestr(reason.text, reconnect_words[i].word));) {
            char *at = found + reconnect_words[i].hyphen_at;

            memmove(at + 1, at, (size_t)(reason.text + TEXT_MAX - 1 - at));
            *at = '-';
            reason.text[TEXT_MAX - 1] = 0;
        }
    }
    return reason;
}

/* The time comes first, where a long reason cannot push it out. */
static struct reason ban_reason(const struct sanction *ban, int64_t now_ms)
{
    char lead[64] = "You are banned";

    if (ban->until_ms)
        snprintf(lead, sizeof lead, "You are banned for %s",
                 time_left_text(ban->until_ms - now_ms).text);
    return reason_of(lead, ban->reason);
}

void ddnet_send_close(struct protocol_context *ctx, enum direction direction, const char *reason)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    uint16_t ack = ddnet_stream_ack(&player->streams[direction_reverse(direction)]);
    uint8_t data[DDNET_CONTROL_MAX];
    struct writer w = writer_of(data, sizeof data);

    ddnet_control_write(&w, player->wire, DDNET_CLOSE, ack, reason, player->tokens[direction]);
    protocol_send(ctx, direction, data, w.len);
}

void ddnet_close_both(struct protocol_context *ctx, const char *reason)
{
    ddnet_send_close(ctx, DOWN, reason);
    ddnet_send_close(ctx, UP, reason);
}

static void linger(struct protocol_context *ctx, const char *reason)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    free(player->disconnect_reason);
    player->disconnect_reason = strdup(reason);
    player->reminders = (struct bucket){ 0 };
    ctx->session->linger_ms = LINGER_MS;
}

void ddnet_dismiss(struct protocol_context *ctx, const struct order *order)
{
    struct reason reason;

    if (order->kind == ORDER_STOP) {
        ddnet_close_both(ctx, *order->reason ? order->reason : "Server shutdown");
        return;
    }
    reason = order->kind == ORDER_BAN ? ban_reason(order->ban, ctx->unix_ms)
                                      : reason_of("You were kicked", order->reason);
    ddnet_send_close(ctx, DOWN, reason.text);
    /* A stock server discards this, but another may show it to the other players. */
    ddnet_send_close(ctx, UP, order->kind == ORDER_BAN ? "Banned" : "Kicked");
    linger(ctx, reason.text);
}

bool ddnet_cut_off(struct protocol_context *ctx)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);

    protocol_log(ctx, LOG_INFO, "player told to connect again",
                 FIELD_TEXT("reason", "the crash lost a message of midlane's own"));
    ddnet_send_close(ctx, DOWN, cut_off_reason);
    /* From the same source, a 0.6 client rejoins its tee. In 0.7 that source would be ignored. */
    if (player->online && player->dialect == DDNET_DIALECT_TOKEN)
        return true;
    linger(ctx, cut_off_reason);
    ddnet_player_end(ctx, "told to connect again");
    return false;
}

void ddnet_cut_off_again(struct protocol_context *ctx)
{
    if (bucket_take(&ddnet_player_of(ctx)->reminders, repeat_rate, 1, ctx->now_ns))
        ddnet_send_close(ctx, DOWN, cut_off_reason);
}

void ddnet_kick(struct protocol_context *ctx, const char *reason, const char *why)
{
    ddnet_dismiss(ctx, &(struct order){ ORDER_KICK, reason });
    ddnet_player_end(ctx, why);
}

void ddnet_dismiss_again(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_packet packet;

    if (player->disconnect_reason &&
        ddnet_packet_read(player->wire, &packet, data, len) == DDNET_READ &&
        packet.token == (player->translates_token ? player->issued_token : player->tokens[UP]) &&
        bucket_take(&player->reminders, repeat_rate, 1, ctx->now_ns))
        ddnet_send_close(ctx, DOWN, player->disconnect_reason);
}

static void send_refusal(struct protocol_context *ctx, const uint8_t *request, size_t len,
                         const char *reason)
{
    uint8_t data[DDNET_CONTROL_MAX];
    struct writer w = writer_of(data, sizeof data);

    if (!reply_limit_take(&ddnet_route_of(ctx)->refusals, &refusal_rule, &ctx->peer->addr.ip, 1,
                          ctx->now_ns))
        return;
    ddnet_refusal_write(&w, request, len, reason);
    protocol_send_public(ctx, ctx->peer, data, w.len);
}

static struct reason refusal_reason(const struct protocol_context *ctx,
                                    const struct refusal *refusal)
{
    if (refusal->reason == DROP_BANNED)
        return ban_reason(refusal->ban, ctx->unix_ms);
    if (refusal->reason == DROP_NOT_ALLOWED)
        return reason_of(ctx->route->spec->access.deny_reason, "");
    if (refusal->reason == DROP_IP_CAP)
        return (struct reason){ "Too many players from your address" };
    if (refusal->reason == DROP_DRAINING)
        return (struct reason){ "This server is closing" };
    /* These words make the client try again, which is right here. */
    return (struct reason){ "This server is full" };
}

void ddnet_refuse(struct protocol_context *ctx, const uint8_t *request, size_t len,
                  const struct refusal *refusal)
{
    send_refusal(ctx, request, len, refusal_reason(ctx, refusal).text);
}

void ddnet_refuse_proven(struct protocol_context *ctx, enum ddnet_dialect dialect, uint32_t token,
                         const struct refusal *refusal)
{
    uint8_t data[DDNET_CONTROL_MAX];
    struct writer w = writer_of(data, sizeof data);

    if (!reply_limit_take_source(&ddnet_route_of(ctx)->refusals, &proven_refusal_rule,
                                 &ctx->peer->addr.ip, ctx->now_ns))
        return;
    ddnet_control_write(&w, dialect == DDNET_DIALECT_SIXUP ? &ddnet_wire_07 : &ddnet_wire_06,
                        DDNET_CLOSE, 0, refusal_reason(ctx, refusal).text, token);
    protocol_send_public(ctx, ctx->peer, data, w.len);
}

void ddnet_refuse_dialect(struct protocol_context *ctx, const uint8_t *request, size_t len)
{
    send_refusal(ctx, request, len,
                 ddnet_shape_of(request, len) == DDNET_SHAPE_SIXUP_REQUEST
                     ? "This server does not take 0.7. Connect with DDNet over 0.6."
                     : "Please use the DDNet client");
}
