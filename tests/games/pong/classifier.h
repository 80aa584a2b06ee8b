/* Does in the kernel what game.c does to a player's datagram. Its table holds capital letters. */
#pragma once

#include "games/fast_path.h"

enum { PONG_CLASSIFIER = FAST_CLASSIFIERS_MAX - 1 };
/* The words. */
enum { PONG_MAX_LEN, PONG_SHOUTS };

FAST_INLINE enum fast_verdict pong_classify(struct fast_datagram *datagram, const void *table)
{
    const __u8 *capitals = table;

    if (datagram->len > datagram->words[PONG_MAX_LEN] ||
        datagram->tail[FAST_TAIL_BYTES - 1] == '\n')
        return FAST_COME_UP;
    if (!datagram->words[PONG_SHOUTS])
        return FAST_FORWARD;
#ifdef __bpf__
#pragma unroll
#endif
    for (int i = 0; i < FAST_REWRITE_BYTES; i++)
        datagram->head[i] = capitals[datagram->head[i]];
    return FAST_REWRITE;
}
