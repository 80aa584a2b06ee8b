/* The numbers that a link spec comes down to, with its preset and the defaults filled in. */
#pragma once

#include "base/common.h"
#include "netem/filter.h"

/* Chances count in parts of this, so that a spec is written back exactly as it was read. */
#define CHANCE_CERTAIN UINT64_C(1000000000)

enum {
    BURST_UNIT = 1000,
    BURST_MAX = 1000,
    LINK_DEFAULT_LIMIT = 1000,
    DROP_RANGES_MAX = 100,
};

enum jitter_dist { DIST_UNIFORM, DIST_NORMAL, DIST_PARETO, JITTER_DISTS };
extern const char *const jitter_dist_names[JITTER_DISTS];

/* Packet numbers, both ends included. */
struct packet_range {
    uint32_t first;
    uint32_t last;
};

struct trace;

/* The spec owns what this points to. */
struct link_params {
    uint64_t loss;
    uint64_t dup;
    uint64_t reorder;
    uint64_t corrupt;
    uint64_t delay_ns;
    uint64_t jitter_ns;
    uint64_t rate_bps; /* Bits a second; 0 for no limit. */
    uint64_t overhead; /* Bytes that each packet takes of the capacity, beyond its payload. */
    uint64_t limit;
    uint64_t burst; /* Mean run of losses, in parts of BURST_UNIT; 0 if they are independent. */
    uint64_t mtu;   /* 0 for any size. */
    uint64_t after_ns;
    enum jitter_dist dist;
    bool keep_order;
    struct filter filter;
    struct packet_range *drops; /* Ascending, and apart from each other. */
    size_t drop_count;
    struct trace *trace;
};

/* Whether the link ever makes a packet wait. */
bool link_params_hold(const struct link_params *params);
/* Whether the two give a packet the same time: the first for its turn, the second in all. */
bool link_params_same_capacity(const struct link_params *a, const struct link_params *b);
bool link_params_same_timing(const struct link_params *a, const struct link_params *b);
bool link_params_equal(const struct link_params *a, const struct link_params *b);
