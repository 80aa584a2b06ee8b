/* Answering a handshake with a cookie in the place of the server's token, and knowing its echo. */
#pragma once

#include "games/ddnet/state.h"

/* What a client that has proved its address asks for. */
struct ddnet_echo {
    enum ddnet_dialect dialect;
    uint32_t cookie;
    uint32_t client_token; /* On what is sent to it. In 0.6 that is the cookie too. */
    bool is_data;          /* It stands in for an ACCEPT that may have been lost. */
};

/* Answers ctx->peer if this is a 0.6 CONNECT or a 0.7 request for a token. It keeps nothing. */
bool ddnet_cookie_issue(struct protocol_context *ctx, enum ddnet_shape shape, const uint8_t *data,
                        size_t len);
/* Whether ctx->peer's datagram finishes a handshake that was answered with a cookie. */
bool ddnet_cookie_is_echoed(const struct protocol_context *ctx, const uint8_t *data, size_t len,
                            struct ddnet_echo *echo);
