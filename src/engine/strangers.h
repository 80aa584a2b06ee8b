/* How many datagrams come from senders with no session, and the hooks of what screens them. */
#pragma once

#include "base/addr.h"

enum { STRANGER_SAMPLES = 32 };

struct session;
struct shard;

/* Since they were last read. Kept only under --offload. */
struct strangers {
    uint64_t count;
    size_t sampled;
    struct peer samples[STRANGER_SAMPLES]; /* The latest. */
};

/* Dealing with strangers in the kernel. All but the first are only for shards with a `screen`. */
struct screen_hooks {
    /* The session can be found by its peer from now on, or no longer. */
    void (*count_client)(const struct session *session, bool has_come);
    /* Brings the route's counts up to date. */
    void (*collect)(struct shard *shard);
    /* The protocol's policy or the watchers have changed. */
    void (*publish)(struct shard *shard);
    /* Stops at once. It returns by itself when the kernel has the new spec's lists. */
    void (*spec_changed)(struct shard *shard);
    /* The route stops. */
    void (*release)(struct shard *shard);
};

static inline void strangers_note(struct strangers *strangers, const struct peer *peer)
{
    strangers->count++;
    strangers->samples[strangers->sampled++ % STRANGER_SAMPLES] = *peer;
}
