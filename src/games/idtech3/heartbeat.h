/* Keeps a server listed: has it probed each round, and sends the masters heartbeats or a flatline.
 */
#pragma once

#include "games/common/probe.h"
#include "games/idtech3/cache.h"
#include "games/idtech3/settings.h"

/* How long after a heartbeat a master's check is expected. */
#define CHECK_WINDOW_NS (10 * NS_PER_S)
/* A server that is down is probed at least this often. */
#define DOWN_ROUND_NS (30 * NS_PER_S)

/* A master in one family. It checks and lists a server in each family apart. */
struct contact {
    struct addr told; /* Where its last heartbeat went; port 0 if it needs no flatline. */
    uint64_t told_ns;
    bool checked;          /* Since that heartbeat. */
    bool has_checked;      /* Since the server came up or a warning was given. */
    uint32_t reserve;      /* Answers left in this window for queries that are over a limit. */
    struct bucket queries; /* Its own, so that other senders at its address do not count. */
};

struct master {
    struct endpoint endpoint;
    struct host_addrs addrs; /* None until its name has resolved. */
    bool resolving;
    bool unresolved;  /* The last look-up failed. */
    bool unreachable; /* It has no address of the listener's family. */
    bool owed;        /* A heartbeat, as soon as its name has resolved. */
    struct contact contacts[FAMILIES];
};

struct heartbeat {
    enum idtech3_game game;
    uint64_t interval_ns;
    struct master masters[MASTERS_MAX];
    size_t master_count;
    uint64_t round_ns;
    bool announces;     /* The probe under way is a round's, and ends in heartbeats. */
    uint64_t review_ns; /* When to see whether any master has checked. */
    bool warned;
    bool restored; /* What was under way is to be asked for again. */
};

/* Follows a new spec. With `new_server`, as for the first one, a round is due at once. */
void heartbeat_update(struct heartbeat *heartbeat, struct protocol_context *ctx, bool new_server);
/* Sends the flatline to every master that lists the server, and no heartbeat after it. */
void heartbeat_stop(struct heartbeat *heartbeat, struct protocol_context *ctx);

void heartbeat_probed(struct protocol_context *ctx, enum probe_result result, bool news);
void heartbeat_resolved(struct protocol_context *ctx, size_t slot, const struct host_addrs *addrs);

/* The master that ctx->peer claims to be, or NULL. */
struct contact *heartbeat_find_master(struct heartbeat *heartbeat,
                                      const struct protocol_context *ctx);
void heartbeat_heard_master(struct heartbeat *heartbeat, struct protocol_context *ctx,
                            struct contact *contact);
/* Whether a getinfo in this master's name is to be answered although it is over a limit. */
bool heartbeat_take_reserve(struct contact *contact, uint64_t now_ns);

void heartbeat_wake(struct heartbeat *heartbeat, struct protocol_context *ctx);
/* heartbeat_update() is to follow restoring. */
void heartbeat_keep(struct heartbeat *heartbeat, struct protocol_context *ctx, struct saved *saved);
