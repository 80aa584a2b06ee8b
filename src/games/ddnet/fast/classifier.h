/*
 * Runs in the kernel: picks out the packets that hold only inputs, timings and snapshots. It lists
 * what may pass, since servers take chat in more forms than one could forbid. See
 * games/fast_path.h.
 */
#pragma once

#include "games/ddnet/wire/token_tail.h"
#include "games/fast_path.h"

enum { DDNET_CLASSIFIER = FAST_FIRST_GAME + 1 };

/*
 * The words. Only a packet with the ack that user space saw last may pass, so every new ack comes
 * up, and the kernel has none to report.
 */
struct __attribute__((may_alias)) ddnet_pin {
    struct ddnet_token_tail token; /* It has no bits in 0.7, where it stands in the header. */
    __u64 allowed;                 /* A bit for each first byte that a message may have. */
    __u32 token_out;               /* In 0.7. */
    __u16 ack;
    __u16 ack_out;
};
_Static_assert(sizeof(struct ddnet_pin) == FAST_WORDS * sizeof(__u64), "a pin is the words");

/* The Huffman code in two steps, which stay in the cache where one table of 15 bits would not. */
enum { DDNET_FIRST_BITS = 10, DDNET_SECOND_BITS = 5, DDNET_LEAVES = 2048 };

struct ddnet_fast_table {
    /* Where among the leaves, above a mask for the bits that are added to that. */
    __u16 first[1 << DDNET_FIRST_BITS];
    /* The byte, above four bits with the length of its code; 0 for the end marker. */
    __u16 leaves[DDNET_LEAVES];
};
_Static_assert(sizeof(struct ddnet_fast_table) <= FAST_TABLE_BYTES, "the table must fit");

/* Room for three timings, and the header and id of a snapshot. */
enum { DDNET_FAST_CHUNKS = 4, DDNET_FAST_BYTES = 32, DDNET_TIMING_BYTES_MAX = 10 };

/* The scratch. Offsets pass through it, since Linux 6.1 wants them alike on all paths. */
struct __attribute__((may_alias)) ddnet_fast_start {
    __u8 bytes[DDNET_FAST_BYTES]; /* With which the chunks begin. */
    volatile __u64 count;
    volatile __u64 place;
};
_Static_assert(sizeof(struct ddnet_fast_start) <= FAST_SCRATCH_WORDS * sizeof(__u64), "too large");

FAST_INLINE __u32 ddnet_fast_be32(const __u8 *bytes)
{
    return (__u32)bytes[0] << 24 | (__u32)bytes[1] << 16 | (__u32)bytes[2] << 8 | bytes[3];
}

FAST_INLINE __u64 ddnet_fast_le64(const __u8 *bytes)
{
    return __builtin_bswap64((__u64)ddnet_fast_be32(bytes) << 32 | ddnet_fast_be32(bytes + 4));
}

FAST_INLINE bool ddnet_fast_ends_in(const struct ddnet_token_tail *token, const __u8 *tail,
                                    bool compressed)
{
    __u64 low;
    __u64 high;

    if (!compressed)
        return ddnet_fast_be32(tail + FAST_TAIL_BYTES - 4) == token->token;
    low = ddnet_fast_le64(tail);
    high = ddnet_fast_le64(tail + 8);
    /* The game's encoder leaves one byte of zeros at most. */
    if (high >> 56 == 0) {
        high = high << 8 | low >> 56;
        low <<= 8;
    }
    return ddnet_token_tail_matches(token, low, high);
}

/* Decodes `wanted` bytes from start->place on, or as many as the head has. */
FAST_INLINE void ddnet_fast_decode(const struct fast_datagram *datagram,
                                   const struct ddnet_fast_table *table,
                                   struct ddnet_fast_start *start, __u64 wanted)
{
    enum { HEAD_MASK = FAST_HEAD_BYTES - 1, SECOND_MASK = (1 << DDNET_SECOND_BITS) - 1 };
    const __u8 *head = datagram->head;
    __u64 end = 8 * (__u64)(datagram->len < FAST_HEAD_BYTES ? datagram->len : FAST_HEAD_BYTES);
    __u64 bit = 8 * start->place;

    start->count = 0;
    FAST_UNROLL
    for (__u64 i = 0; i < DDNET_FAST_BYTES; i++) {
        __u64 at = bit / 8;
        __u64 bits = (head[at & HEAD_MASK] | (__u64)head[(at + 1) & HEAD_MASK] << 8 |
                      (__u64)head[(at + 2) & HEAD_MASK] << 16) >>
                     bit % 8;
        __u64 first = table->first[fast_index(bits, 1 << DDNET_FIRST_BITS)];
        __u64 second = bits >> DDNET_FIRST_BITS & first & SECOND_MASK;
        __u64 leaf = table->leaves[fast_index((first >> DDNET_SECOND_BITS) + second, DDNET_LEAVES)];

        bit += leaf & 0xf;
        if (leaf == 0 || bit > end)
            return;
        start->bytes[i] = (__u8)(leaf >> 4);
        start->count = i + 1;
        if (i + 1 >= wanted)
            return;
    }
}

/* Whether each chunk is unreliable and allowed. Then start->place is where the last one ends. */
FAST_INLINE bool ddnet_fast_chunks_pass(struct ddnet_fast_start *start, __u64 chunk_count,
                                        __u64 size_bits, __u64 allowed)
{
    enum { MASK = DDNET_FAST_BYTES - 1, VITAL_OR_RESENT = 0xc0 };

    start->place = 0;
    FAST_UNROLL
    for (__u64 i = 0; i < DDNET_FAST_CHUNKS; i++) {
        __u64 at = start->place;
        __u64 first = start->bytes[at & MASK];
        __u64 second = start->bytes[(at + 1) & MASK];
        __u64 id = start->bytes[(at + 2) & MASK];
        __u64 size = first << size_bits | second;

        if (at + 3 > start->count || (first & VITAL_OR_RESENT) || second >> size_bits ||
            size == 0 || id >= 64 || !(allowed >> id & 1))
            return false;
        start->place = at + 2 + size;
        if (i + 1 == chunk_count)
            return true;
    }
    return false;
}

FAST_INLINE enum fast_verdict ddnet_classify(struct fast_datagram *datagram, const void *table)
{
    enum { LEN_MAX = 1400, ACK_HIGH_BITS = 0x03, FLAG_BITS = 0xfc };
    const struct ddnet_pin *pin = (const struct ddnet_pin *)datagram->words;
    struct ddnet_fast_start *start = (struct ddnet_fast_start *)datagram->scratch;
    __u8 *head = datagram->head;
    bool sixup = pin->token.count == 0;
    __u64 flags = head[0] & FLAG_BITS;
    __u64 len = datagram->len;

    /* Either dialect has seven bytes of header and token. The one flag allowed says compressed. */
    if (len <= 7 || len > LEN_MAX || (flags && flags != (sixup ? 0x10u : 0x80u)) ||
        ((head[0] & ACK_HIGH_BITS) << 8 | head[1]) != pin->ack || head[2] == 0 ||
        head[2] > DDNET_FAST_CHUNKS)
        return FAST_COME_UP;
    if (sixup ? ddnet_fast_be32(head + 3) != pin->token.token
              : !ddnet_fast_ends_in(&pin->token, datagram->tail, flags))
        return FAST_COME_UP;

    start->place = sixup ? 7 : 3;
    if (flags) {
        ddnet_fast_decode(datagram, table, start, 3 + (head[2] - 1u) * DDNET_TIMING_BYTES_MAX);
    } else {
        __builtin_memcpy(start->bytes, head + start->place % 8, DDNET_FAST_BYTES);
        start->count = len - 7 < DDNET_FAST_BYTES ? len - 7 : DDNET_FAST_BYTES;
    }
    if (!ddnet_fast_chunks_pass(start, head[2], sixup ? 6 : 4, pin->allowed) ||
        (!flags && start->place != len - 7))
        return FAST_COME_UP;

    if (pin->ack_out == pin->ack && (!sixup || pin->token_out == pin->token.token))
        return FAST_FORWARD;
    head[0] = (__u8)(flags | pin->ack_out >> 8);
    head[1] = (__u8)pin->ack_out;
    if (sixup) {
        head[3] = (__u8)(pin->token_out >> 24);
        head[4] = (__u8)(pin->token_out >> 16);
        head[5] = (__u8)(pin->token_out >> 8);
        head[6] = (__u8)pin->token_out;
    }
    return FAST_REWRITE;
}
