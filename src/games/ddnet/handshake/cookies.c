#include "games/ddnet/handshake/cookies.h"

#include "games/common/cookie.h"

enum { ANSWER_BYTES = 12 };

static uint32_t cookie_at(const struct protocol_context *ctx, uint64_t at_ns)
{
    return cookie_make(&ctx->route->cookie_key, ctx->peer, at_ns);
}

/* No answer is larger than its request, and a limit on them would only shut real players out. */
bool ddnet_cookie_issue(struct protocol_context *ctx, enum ddnet_shape shape, const uint8_t *data,
                        size_t len)
{
    uint8_t answer[ANSWER_BYTES];
    struct writer w = writer_of(answer, sizeof answer);
    uint32_t none;
    uint32_t client_token;

    if (shape == DDNET_SHAPE_CONNECT)
        ddnet_handshake_write(&w, DDNET_CONNECTACCEPT, cookie_at(ctx, ctx->now_ns));
    else if (ddnet_admits_sixup(ctx->route->spec) &&
             ddnet_sixup_control_read(reader_of(data, len), UP, DDNET_SIXUP_TOKEN, &none,
                                      &client_token))
        ddnet_sixup_control_write(&w, DOWN, DDNET_SIXUP_TOKEN, client_token,
                                  cookie_at(ctx, ctx->now_ns));
    else
        return false;
    ctx->route->cookies_sent++;
    protocol_send_public(ctx, ctx->peer, answer, w.len);
    return true;
}

static bool ends_in_cookie(const struct protocol_context *ctx, const uint8_t *data, size_t len,
                           uint64_t issued_ns)
{
    struct ddnet_token_tail tail = ddnet_token_tail_of(cookie_at(ctx, issued_ns));

    return ddnet_token_tail_ends(&tail, data, len);
}

static bool read_echo(const struct protocol_context *ctx, const uint8_t *data, size_t len,
                      struct ddnet_echo *echo)
{
    struct ddnet_packet packet;

    if (ddnet_packet_read(&ddnet_wire_06, &packet, data, len) != DDNET_READ ||
        (packet.header.control &&
         (packet.control != DDNET_ACCEPT || packet.control_data.len > 0)) ||
        !cookie_is_valid(&ctx->route->cookie_key, ctx->peer, packet.token, ctx->now_ns))
        return false;
    *echo = (struct ddnet_echo){ DDNET_DIALECT_TOKEN, packet.token, packet.token,
                                 !packet.header.control };
    return true;
}

bool ddnet_cookie_is_echoed(const struct protocol_context *ctx, const uint8_t *data, size_t len,
                            struct ddnet_echo *echo)
{
    struct ddnet_header header;

    *echo = (struct ddnet_echo){ DDNET_DIALECT_SIXUP };
    /* The query cache hands these out too, so one can come at any time. */
    if (ddnet_sixup_control_read(reader_of(data, len), UP, DDNET_CONNECT, &echo->cookie,
                                 &echo->client_token))
        return ddnet_admits_sixup(ctx->route->spec) &&
               cookie_is_valid(&ctx->route->cookie_key, ctx->peer, echo->cookie, ctx->now_ns);
    /* With any other ack, a dismissed client's last packets would open a new connection. */
    if (!ddnet_flood_has_cookies_out(ctx) ||
        !ddnet_header_read(&ddnet_wire_06, &header, data, len) || header.ack != 0 ||
        (!header.control && header.chunk_count == 0))
        return false;
    /* Garbage is not worth decoding. */
    return (ends_in_cookie(ctx, data, len, ctx->now_ns) ||
            ends_in_cookie(ctx, data, len, ctx->now_ns - COOKIE_LIFE_NS)) &&
           read_echo(ctx, data, len, echo);
}
