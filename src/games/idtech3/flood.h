/*
 * Keeps a flood of forged getchallenge and connect from spending the server's rate limit or the
 * session table. The guard is idle until most handshakes go unanswered. It then asks each sender to
 * repeat a cookie, with the "echo" command that game clients obey, and lets in those who do.
 */
#pragma once

#include "base/limiter.h"
#include "base/saved.h"
#include "games/common/cookie.h"
#include "games/context.h"
#include "games/idtech3/packet.h"

#define FLOOD_WINDOW_NS NS_PER_S

enum {
    /* Fewer handshake datagrams in a window are no flood. */
    FLOOD_MIN = 3,
    /* In a row. One may be a burst whose answers are on their way. */
    FLOOD_BAD_WINDOWS = 2,
    /* Clashing addresses replace each other, and the loser is asked again. */
    FLOOD_PASSES = 1024,
    /* Handshake datagrams at once from one IP that has a pass. */
    FLOOD_HOLDER_BURST = 6,
};

struct flood_guard_pass {
    struct addr client;
    uint64_t until_ns;
};

struct flood_guard {
    struct cookie_key key;
    bool active;
    bool server_challenges; /* It has handed out a challenge at some time. */
    uint64_t window_end_ns;
    uint64_t asked; /* In this window. */
    uint64_t answered;
    unsigned bad_windows;
    struct bucket unproven;
    struct limiter *holders;
    struct flood_guard_pass passes[FLOOD_PASSES];
};

/* Call flood_guard_fini() even if it fails. */
bool flood_guard_init(struct flood_guard *guard, struct protocol_context *ctx);
void flood_guard_fini(struct flood_guard *guard);
void flood_guard_keep(struct flood_guard *guard, struct saved *saved, uint64_t now_ns);

/* A getchallenge or connect from ctx->peer. DROP_NONE says to forward it. */
enum drop flood_guard_check(struct flood_guard *guard, struct protocol_context *ctx);
/* A connectionless datagram from the server to a client. */
void flood_guard_note_reply(struct flood_guard *guard, enum oob_command command);
/* An OOB_COOKIE from ctx->peer, whose next try passes if it is right. Never DROP_NONE. */
enum drop flood_guard_take_cookie(struct flood_guard *guard, struct protocol_context *ctx,
                                  struct reader arguments);
