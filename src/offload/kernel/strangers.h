/* What user space and the kernel program share about strangers. */
#pragma once

#include "games/screen.h"
#include "offload/kernel/flow.h"

/* One for each route. */
enum { SCREENS_MAX = 1024 };
/* A door is a flow key with no sender: an address and port of a listener, on one interface. */
enum { DOORS_MAX = 4096 };
enum { SCREEN_BANS_MAX = 250000 };
/* So that processors seldom write to the same counts. */
enum { SCREEN_STRIPES = 4 };
/* Powers of two, so that a mask bounds an index for the verifier. */
enum { SCREEN_REASONS_ROOM = 16, SCREEN_LANES_ROOM = 8 };
_Static_assert((int)SCREEN_LANES <= SCREEN_LANES_ROOM, "every lane has a budget");
_Static_assert((int)SCREEN_REASONS <= SCREEN_REASONS_ROOM, "every reason has a count");

/* These only ever grow. */
struct screen_counts {
    __u64 dropped[SCREEN_REASONS_ROOM];
    __u64 bytes;
    __u64 answer_bytes;
    __u64 padding[6];
};

/* In memory that both sides map. The kernel writes the last two members. */
struct screen_state {
    __u64 lease_ns; /* After this, every datagram takes the ordinary path. */
    __u64 seed;     /* Of the client filter. */
    __u64 list;     /* Its place in the map of lists, or SCREENS_MAX for none. */
    __u64 ban_scope;
    __u64 boot_ms; /* The Unix time at which the steady clock read 0. */
    __u64 tos;
    __u64 dont_fragment;
    __u64 padding;
    struct screen_policy policy;
    __u64 lanes[SCREEN_LANES_ROOM]; /* When each one's budget is whole again. */
    struct screen_counts counts[SCREEN_STRIPES];
};

/* Its value is the Unix time in milliseconds at which the ban ends. */
struct ban_key {
    __u32 bits;  /* Of all that follows. */
    __u32 is_v4; /* An IPv6 range holds no IPv4 address. */
    __u64 scope; /* A route's ban_scope, or 0 for all. */
    __u64 ip[2];
};
enum { BAN_KEY_FIXED_BITS = 96 };

/*
 * A list of refused addresses is an array of words in host order: the number of IPv4 spans, that of
 * IPv6 spans, and then the spans in order. One of IPv4 is a word, with its first address on top.
 */
enum { LIST_HEADER_WORDS = 2, LIST_V6_WORDS = 4, LIST_SEARCH_STEPS = 24 };

/*
 * The client filter is a counting Bloom filter of those who have a session, in mapped memory. So a
 * session needs no system call and cannot fail to be entered, and a mistake only lets a stranger
 * up.
 */
enum { FILTER_CELLS = 1 << 20, FILTER_CELL_BITS = 16, FILTER_CELLS_PER_WORD = 4 };
enum { FILTER_WORDS = FILTER_CELLS / FILTER_CELLS_PER_WORD, FILTER_PROBES = 2 };

/* A session is entered twice: with its client's port, and with this for its address alone. */
enum { ANY_PORT = 0x10000 };

SCREEN_INLINE __u64 filter_hash(__u64 seed, const __u64 from[2], __u64 from_port, __u64 to_port)
{
    return screen_hash(seed, from, from_port << 16 | to_port);
}

SCREEN_INLINE __u64 filter_cell(__u64 hash, unsigned probe)
{
    return hash >> 20 * probe & (FILTER_CELLS - 1);
}
