/* Runs in the kernel: picks out a player's in-game datagrams. See games/fast_path.h. */
#pragma once

#include "games/fast_path.h"

enum { IDTECH3_CLASSIFIER = FAST_FIRST_GAME };

/* The words. Only what a client sends has a qport, after the sequence number. */
enum { IDTECH3_FAST_HAS_QPORT, IDTECH3_FAST_QPORT };

FAST_INLINE enum fast_verdict idtech3_classify(const struct fast_datagram *datagram,
                                               const void *table)
{
    const __u8 *head = datagram->head;

    (void)table;
    /* Every engine tells a connectionless datagram by its marker alone, whatever follows. */
    if (datagram->len < 4 || (head[0] & head[1] & head[2] & head[3]) == 0xff)
        return FAST_COME_UP;
    if (!datagram->words[IDTECH3_FAST_HAS_QPORT])
        return FAST_FORWARD;
    return datagram->len >= 6 &&
                   (head[4] | (__u64)head[5] << 8) == datagram->words[IDTECH3_FAST_QPORT]
               ? FAST_FORWARD
               : FAST_COME_UP;
}
