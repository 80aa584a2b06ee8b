/* The worker's share of screening: it tells the kernel what holds, and takes over its counts. */
#pragma once

#include "engine/session.h"
#include "offload/kernel/screen_maps.h"

/* Of a route that is flooded. The control thread owns it; a worker writes to it only in a call. */
struct screen {
    volatile struct screen_state *state;
    uint32_t place;
    uint32_t list;
    bool is_current;  /* Its list is that of the route's spec. */
    bool is_released; /* Its route has let go of it. */
    struct screen_counts seen;
    uint64_t screened;    /* Since the last report. */
    uint64_t busy_ns;     /* When the flood was last seen. */
    unsigned idle_rounds; /* In which the flood has gone past the kernel. */
    enum screen_news { NEWS_NONE, NEWS_SCREENED, NEWS_OBSTACLE, NEWS_IDLE } told; /* In the log. */
};

/* Shared by all workers. */
struct screen_workers {
    struct screen_hooks hooks;
    _Atomic __u64 *filter;
    uint64_t seed;
};

/* What has happened on a route since the last report. */
struct screen_report {
    struct screen *screen; /* NULL if it has none. */
    const char *obstacle;  /* Why it may have none, or NULL. */
    bool judges_content;   /* Its game has a screen. */
    uint64_t strangers;    /* Their datagrams, in the kernel and in user space. */
    uint64_t screened;     /* Those that never came up. */
    size_t sample_count;
    struct peer samples[STRANGER_SAMPLES];
};

/* By enum screen_reason. */
extern const enum drop screen_drops[SCREEN_REASONS];

void screen_workers_init(struct screen_workers *workers, const struct screen_maps *maps);

/* The rest is for the route's worker. */

/* Also renews the lease. */
void screen_report(struct shard *shard, struct screen_report *report);
/* Gives a struct screen to a route that has none. */
void screen_adopt(struct shard *shard, void *screen);
/* Puts the route's screen in force, once its list is that of the route's spec. */
void screen_start(struct shard *shard);
/* Ends the lease, takes the last counts, and lets go of the route's screen if it has one. */
void screen_release(struct shard *shard);
