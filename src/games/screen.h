/*
 * A screen judges strangers' datagrams in the kernel, as `admit` would, while a route is flooded.
 * A game's screen is a function in a header that needs no libc, and a row in games/screens.bpf.h.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum { SCREEN_HEAD_BYTES = 32, SCREEN_ANSWER_BYTES = 16, SCREEN_WORDS = 23 };

/* What a protocol tells its screen. Each word may change by itself at any time. */
struct screen_policy {
    __u64 game; /* The screen's number, or 0 to apply only bans and lists. */
    __u64 words[SCREEN_WORDS];
};

enum screen_standing { STANDING_GOOD, STANDING_BANNED, STANDING_DENIED };

struct screen_datagram {
    __u64 head[SCREEN_HEAD_BYTES / sizeof(__u64)]; /* Its first bytes, and zeros after its end. */
    __u8 tail[8];                                  /* Its last bytes, or zeros if it is shorter. */
    __u64 len;
    __u64 standing;
    union { /* The bytes of a struct ip. */
        __u64 halves[2];
        __u32 words[4];
    } from;
    __u64 from_port;
    __u64 to_port;
    __u64 now_ns;
};

/* No longer than what it answers, since the sender may be forged. It starts zeroed. */
struct screen_answer {
    __u8 bytes[SCREEN_ANSWER_BYTES];
    __u64 len;
};

/* Each lane has a budget of its own, so that a flood of one kind crowds out no other. */
enum screen_lane {
    LANE_JUNK,    /* User space would only drop it. */
    LANE_REFUSAL, /* It would tell the sender why. */
    LANE_QUERY,
    LANE_DOUBT,     /* It may be a player's, but only user space can tell. */
    LANE_NEIGHBOUR, /* The kernel program's own: in doubt, and from the address of a session. */
    SCREEN_LANES,
    /* These have no budget. */
    LANE_FREE = SCREEN_LANES, /* Goes up. */
    LANE_OPENING,             /* Goes up, and so does what its sender sends next. */
    LANE_ANSWER,
};

/* As what it is counted when its lane is full. Each stands for the enum drop of its name. */
enum screen_reason {
    SCREENED_BANNED,
    SCREENED_NOT_ALLOWED,
    SCREENED_FILTERED,
    SCREENED_MALFORMED,
    SCREENED_UNSUPPORTED,
    SCREENED_BAD_TOKEN,
    SCREENED_QUERY_LIMIT,
    SCREENED_RATE_CAP,
    SCREENED_ANSWERED,
    SCREENED_NO_MEMORY,
    SCREEN_REASONS
};

/* A verdict is one number, so that it stays in a register. */
#define SCREEN_VERDICT(lane, reason) ((__u32)(lane) << 8 | (__u32)(reason))
#define SCREEN_LANE(verdict) ((verdict) >> 8)
#define SCREEN_REASON(verdict) ((verdict)&0xff)

/* Four characters, as screen_read() gives them. */
#define SCREEN_TAG(a, b, c, d) ((__u64)(a) << 24 | (__u64)(b) << 16 | (__u64)(c) << 8 | (__u64)(d))

#define SCREEN_INLINE static inline __attribute__((always_inline))
/* For a long function of up to five numbers: the verifier checks it once, not on every path. */
#ifdef __bpf__
#define SCREEN_FUNCTION __attribute__((noinline))
#else
#define SCREEN_FUNCTION static inline
#endif

/* For a sender who is banned or denied. */
SCREEN_INLINE __u32 screen_refusal(const struct screen_datagram *datagram, bool is_told)
{
    return SCREEN_VERDICT(is_told ? LANE_REFUSAL : LANE_JUNK, datagram->standing == STANDING_BANNED
                                                                  ? SCREENED_BANNED
                                                                  : SCREENED_NOT_ALLOWED);
}

/* `count` bytes of the head, 8 at most, as a big-endian number. Both must be constants. */
SCREEN_INLINE __u64 screen_read(const struct screen_datagram *datagram, unsigned at, unsigned count)
{
    unsigned shift = at % 8 * 8;
    __u64 first = datagram->head[at / 8];
    __u64 second = at % 8 + count > 8 ? datagram->head[at / 8 + 1] : 0;

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    first = __builtin_bswap64(first);
    second = __builtin_bswap64(second);
#endif
    return (shift ? first << shift | second >> (64 - shift) : first) >> (64 - 8 * count);
}

/* Adds a big-endian number of `count` bytes at `at`. Both must be constants. */
SCREEN_INLINE void screen_write(struct screen_answer *answer, unsigned at, unsigned count,
                                __u64 value)
{
    for (unsigned i = 0; i < count; i++)
        answer->bytes[at + i] = (__u8)(value >> 8 * (count - 1 - i));
    answer->len = at + count;
}

/* Stands for an address and a port in one word. Not for secrets. */
SCREEN_INLINE __u64 screen_hash(__u64 seed, const __u64 ip[2], __u64 port)
{
    __u64 hash = (seed ^ ip[0]) * 0x9e3779b97f4a7c15;

    hash = (hash ^ hash >> 32 ^ ip[1]) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 32 ^ port) * 0x94d049bb133111eb;
    hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}
