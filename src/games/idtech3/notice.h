/* Telling a client why it is turned away. */
#pragma once

#include "games/idtech3/route.h"

enum { NOTICE_BURST = 3 };

struct notice {
    char text[REASON_MAX + 96];
};

struct notice notice_of_ban(const struct sanction *ban, int64_t unix_ms);
struct notice notice_of_kick(const char *reason);

/* To ctx->peer, who may be forged: so only now and then. */
void notice_show(struct protocol_context *ctx, const char *text);
/* To the session's client, always. */
void notice_show_player(struct protocol_context *ctx, const char *text);
/*
 * For a client that plays on though it is shut out. An ET client obeys "disconnect" once it has had
 * no traffic for 3 s, so this sends it then; *quiet_since_ns is when traffic or the last one ended.
 */
void notice_disconnect(struct protocol_context *ctx, uint64_t *quiet_since_ns);
