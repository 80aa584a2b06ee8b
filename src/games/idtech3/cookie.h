/*
 * Keeps a flood of forged getchallenge and connect from spending the server's rate limit or the
 * session table. The gate stands open until most handshakes go unanswered. It then asks each sender
 * to repeat a cookie, with the "echo" command that game clients obey, and lets in those who do.
 */
#pragma once

#include "base/limiter.h"
#include "games/context.h"
#include "games/idtech3/packet.h"

#define COOKIES_WINDOW_NS NS_PER_S
/* How long a cookie, and the pass that it buys, hold at least. */
#define COOKIES_PASS_NS (30 * NS_PER_S)

enum {
    /* Fewer handshake datagrams in a window are no flood. */
    COOKIES_FLOOD_MIN = 3,
    /* Bad windows in a row that shut the gate. One may be a burst whose answers are on their way.
     */
    COOKIES_BAD_WINDOWS = 2,
    /* Clashing addresses replace each other, and the loser is asked again. */
    COOKIES_PASSES = 1024,
    /* Handshake datagrams at once from one IP that has a pass. */
    COOKIES_HOLDER_BURST = 6,
};

struct cookies_pass {
    struct addr client;
    uint64_t until_ns;
};

struct cookies {
    uint64_t key[2];
    bool shut;
    bool server_challenges; /* It has handed out a challenge at some time. */
    uint64_t window_end_ns;
    uint64_t asked; /* In this window. */
    uint64_t answered;
    unsigned bad_windows;
    struct bucket unproven;
    struct limiter *holders;
    struct cookies_pass passes[COOKIES_PASSES];
};

/* Call cookies_fini() even if it fails. */
bool cookies_init(struct cookies *cookies, struct protocol_context *ctx);
void cookies_fini(struct cookies *cookies);

/* A getchallenge or connect from ctx->peer. DROP_NONE says to forward it. */
enum drop cookies_check(struct cookies *cookies, struct protocol_context *ctx);
/* A connectionless datagram from the server to a client. */
void cookies_note_reply(struct cookies *cookies, enum oob_command command);
/* An OOB_COOKIE from ctx->peer, whose next try passes if it is right. Never DROP_NONE. */
enum drop cookies_take_cookie(struct cookies *cookies, struct protocol_context *ctx,
                              struct reader arguments);
