/*
 * A flow's struct fast_path, in memory that one worker writes while the kernel reads it.
 *
 * BPF has no portable memory barrier. So each 8-byte cell, which is read and written whole, holds
 * 4 bytes and the number of the declaration that they belong to, and a reader takes them only if
 * all the numbers agree.
 */
#pragma once

#include "games/fast_path.h"

#include <stdbool.h>

struct gate {
    __u64 classifier;
    __u64 halves[FAST_WORDS][2];
};

#define GATE_VALUE 0xffffffffULL

FAST_INLINE void gate_close(volatile struct gate *gate)
{
    gate->classifier = (gate->classifier & ~GATE_VALUE) | FAST_NONE;
}

FAST_INLINE void gate_open(volatile struct gate *gate, const struct fast_path *path)
{
    __u64 number = ((gate->classifier >> 32) + 1) << 32;

    for (int i = 0; i < FAST_WORDS; i++) {
        gate->halves[i][0] = number | (path->words[i] & GATE_VALUE);
        gate->halves[i][1] = number | path->words[i] >> 32;
    }
    gate->classifier = number | path->classifier;
}

/* `classifier` is that cell, as read before. False if the words are not all of its declaration. */
FAST_INLINE bool gate_read(const volatile struct gate *gate, __u64 classifier,
                           __u64 words[FAST_WORDS])
{
    __u64 differences = 0;

#ifdef __bpf__
#pragma unroll
#endif
    for (int i = 0; i < FAST_WORDS; i++) {
        __u64 low = gate->halves[i][0];
        __u64 high = gate->halves[i][1];

        differences |= (low ^ classifier) | (high ^ classifier);
        words[i] = (low & GATE_VALUE) | high << 32;
    }
    return differences >> 32 == 0;
}
