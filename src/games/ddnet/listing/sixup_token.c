#include "games/ddnet/listing/sixup_token.h"

#include "games/ddnet/connection.h"

#include <string.h>

#define CONTROL_HEADER "\x04\0\0"

enum { FLAG_CONNLESS = 0x20, REQUEST_MIN = 512 };

void ddnet_sixup_control_write(struct writer *w, enum direction direction, uint8_t type,
                               uint32_t receiver, uint32_t sender)
{
    static const uint8_t padding[DDNET_SIXUP_REQUEST_BYTES];

    writer_bytes(w, CONTROL_HEADER, DDNET_HEADER_BYTES);
    writer_be32(w, receiver);
    writer_u8(w, type);
    writer_be32(w, sender);
    if (direction == UP)
        writer_bytes(w, padding, sizeof padding - w->len);
}

bool ddnet_sixup_control_read(struct reader data, enum direction direction, uint8_t type,
                              uint32_t *receiver, uint32_t *sender)
{
    return (direction == DOWN || data.len >= REQUEST_MIN) &&
           reader_match(&data, CONTROL_HEADER, DDNET_HEADER_BYTES) &&
           reader_be32(&data, receiver) && reader_match(&data, &type, 1) &&
           reader_be32(&data, sender);
}

static const struct cookie_key *key_of(const struct protocol_context *ctx)
{
    return &ctx->route->cookie_key;
}

bool ddnet_sixup_token_issue(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    uint8_t answer[DDNET_CONTROL_MAX];
    struct writer w = writer_of(answer, sizeof answer);
    uint32_t none;
    uint32_t client_token;

    if (!ddnet_sixup_control_read(reader_of(data, len), UP, DDNET_SIXUP_TOKEN, &none,
                                  &client_token))
        return false;
    /* A server that speaks only 0.7 gives the cache nothing, and has to answer for itself. */
    if (!ddnet_queries_info(ctx)) {
        ddnet_queries_poll(ctx);
        return false;
    }
    ddnet_sixup_control_write(&w, DOWN, DDNET_SIXUP_TOKEN, client_token,
                              cookie_make(key_of(ctx), ctx->peer, ctx->now_ns));
    protocol_send_public(ctx, ctx->peer, answer, w.len);
    return true;
}

static bool carries_issued_token(const struct ddnet_player *player, struct reader r)
{
    uint8_t flags;
    uint32_t token;

    return player->tokens[UP] != player->issued_token && r.len <= DDNET_DATAGRAM_MAX &&
           reader_peek(&r, &flags) && !(flags & FLAG_CONNLESS) &&
           reader_skip(&r, DDNET_HEADER_BYTES) && reader_be32(&r, &token) &&
           token == player->issued_token;
}

static enum drop pass_with_servers_token(struct protocol_context *ctx, const uint8_t *data,
                                         size_t len)
{
    uint8_t copy[DDNET_DATAGRAM_MAX];
    struct writer w = writer_of(copy + DDNET_HEADER_BYTES, DDNET_TOKEN_BYTES);
    enum drop drop;

    memcpy(copy, data, len);
    writer_be32(&w, ddnet_player_of(ctx)->tokens[UP]);
    drop = ddnet_datagram(ctx, UP, copy, len);
    if (drop == DROP_NONE && !protocol_has_replaced(ctx))
        protocol_replace(ctx, copy, len, false);
    return drop;
}

/* The connection begins with our token, and the server is asked for its own instead. */
static enum drop ask_for_token(struct protocol_context *ctx, const uint8_t *connect, size_t len,
                               const uint32_t tokens[DIRECTIONS])
{
    uint8_t request[DDNET_SIXUP_REQUEST_BYTES];
    struct writer w = writer_of(request, sizeof request);
    enum drop drop = ddnet_datagram(ctx, UP, connect, len);

    if (drop != DROP_NONE || !ddnet_player_of(ctx))
        return drop;
    ddnet_player_of(ctx)->issued_token = tokens[UP];
    ddnet_player_of(ctx)->translates_token = true;
    ddnet_sixup_control_write(&w, UP, DDNET_SIXUP_TOKEN, UINT32_MAX, tokens[DOWN]);
    protocol_replace(ctx, request, w.len, false);
    return DROP_NONE;
}

static enum drop connect_for_player(struct protocol_context *ctx, const uint32_t tokens[DIRECTIONS])
{
    uint8_t connect[DDNET_SIXUP_REQUEST_BYTES];
    struct writer w = writer_of(connect, sizeof connect);

    ddnet_sixup_control_write(&w, UP, DDNET_CONNECT, tokens[UP], tokens[DOWN]);
    if (ddnet_datagram(ctx, UP, connect, w.len) == DROP_NONE)
        protocol_send(ctx, UP, connect, w.len);
    return DROP_ABSORBED;
}

enum drop ddnet_sixup_token_datagram(struct protocol_context *ctx, enum direction direction,
                                     const uint8_t *data, size_t len)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);
    bool holds_ours = player && player->dialect == DDNET_DIALECT_SIXUP && player->issued_token;
    struct reader r = reader_of(data, len);
    uint32_t tokens[DIRECTIONS];

    if (holds_ours && direction == UP && carries_issued_token(player, r))
        return pass_with_servers_token(ctx, data, len);
    if (player && player->online)
        return ddnet_datagram(ctx, direction, data, len);
    if (direction == UP &&
        ddnet_sixup_control_read(r, UP, DDNET_CONNECT, &tokens[UP], &tokens[DOWN]) &&
        cookie_is_valid(key_of(ctx), ctx->peer, tokens[UP], ctx->now_ns))
        return ask_for_token(ctx, data, len, tokens);
    if (holds_ours && direction == DOWN && player->tokens[UP] == player->issued_token &&
        ddnet_sixup_control_read(r, DOWN, DDNET_SIXUP_TOKEN, &tokens[DOWN], &tokens[UP]) &&
        tokens[DOWN] == player->tokens[DOWN])
        return connect_for_player(ctx, tokens);
    return ddnet_datagram(ctx, direction, data, len);
}
