/*
 * What a protocol lets the kernel forward, and what its classifier is given there. This header and
 * the classifiers use no libc, so that they compile both for BPF and for tests.
 */
#pragma once

#include <linux/types.h>

/* A game's classifier takes a number from FAST_FIRST_GAME on, and a row in classifiers.bpf.h. */
enum {
    FAST_NONE, /* Every datagram comes up. */
    FAST_ALL,  /* None need come up. */
    FAST_FIRST_GAME,
    FAST_CLASSIFIERS_MAX = 8,
};

enum {
    FAST_WORDS = 4,
    FAST_HEAD_BYTES = 64,
    FAST_TAIL_BYTES = 16,
    FAST_REWRITE_BYTES = 8,
    FAST_SCRATCH_WORDS = 16,
    FAST_TABLE_BYTES = 8192,
};

/* For one direction of one session. */
struct fast_path {
    __u64 words[FAST_WORDS]; /* The protocol's own, for its classifier. */
    __u32 classifier;
};

/*
 * In the kernel this is a per-CPU map value, which unlike the stack may be written in parts and
 * indexed by a masked variable on Linux 6.1 without CAP_PERFMON.
 */
struct fast_datagram {
    __u64 words[FAST_WORDS];           /* All of one declaration. */
    __u8 head[FAST_HEAD_BYTES];        /* The payload's start, then zeros if it is shorter. */
    __u8 tail[FAST_TAIL_BYTES];        /* The payload's end, after zeros if it is shorter. */
    __u64 scratch[FAST_SCRATCH_WORDS]; /* The classifier's; holds what the last one left. */
    __u32 len;                         /* Of the payload; never 0. */
};

/*
 * A classifier is
 *
 *     FAST_INLINE enum fast_verdict NAME(struct fast_datagram *datagram, const void *table)
 *
 * where `table` is the FAST_TABLE_BYTES that its game's fill_fast_table() wrote.
 */
enum fast_verdict {
    FAST_COME_UP, /* As it came, whatever was written to `head`. */
    FAST_FORWARD,
    FAST_REWRITE, /* Forward it with the first FAST_REWRITE_BYTES of `head`, or `len` if less. */
};

/* Without CAP_PERFMON, Linux 6.1 refuses a loop. */
#ifdef __bpf__
#define FAST_UNROLL _Pragma("unroll")
#else
#define FAST_UNROLL
#endif

#define FAST_INLINE static inline __attribute__((always_inline, unused))

/* Modulo a power of two. The compiler must not mask earlier, where a verifier loses sight of it. */
FAST_INLINE __u64 fast_index(__u64 index, __u64 count)
{
    __asm__ volatile("" : "+r"(index));
    return index & (count - 1);
}
