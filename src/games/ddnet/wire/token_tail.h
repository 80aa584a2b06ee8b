/*
 * A 0.6 token lies inside the Huffman data, but always last. So a compressed packet ends in bits
 * that are the same for a whole connection: the token's codes, the end marker, and then zeros. They
 * can be compared and replaced without decoding. This header needs no libc, for the kernel program.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

/* The end marker's code, first bit lowest. Its last two bits are zeros, like the padding. */
enum { DDNET_END_CODE = 0x1b8a, DDNET_END_BITS = 15, DDNET_END_BITS_SEEN = 13 };

struct ddnet_token_tail {
    __u64 bits;  /* The codes of the token's four bytes, first bit lowest. */
    __u32 count; /* How many bits those are: 4 to 60. */
    __u32 token; /* In host order, as an uncompressed packet has it. */
};

/* How many zeros stand above the highest set bit of a byte that is not 0. */
static inline __attribute__((always_inline)) unsigned ddnet_tail_padding(unsigned byte)
{
    unsigned zeros = byte < 0x10 ? 4 : 0;

    zeros += byte << zeros < 0x40 ? 2 : 0;
    return zeros + (byte << zeros < 0x80);
}

/*
 * `low` and `high` are the 16 bytes that end with the payload's last one that is not 0, read as two
 * little-endian words; zeros stand in before a shorter payload. A match shows that the sender knows
 * the token. It does not show that the bits before it decode.
 */
static inline __attribute__((always_inline)) bool
ddnet_token_tail_matches(const struct ddnet_token_tail *tail, __u64 low, __u64 high)
{
    unsigned after = ddnet_tail_padding((unsigned)(high >> 56)) + DDNET_END_BITS_SEEN;

    return high >> (64 - after) == DDNET_END_CODE &&
           (high << after | low >> (64 - after)) >> ((64 - tail->count) & 63) == tail->bits;
}

struct ddnet_token_tail ddnet_token_tail_of(__u32 token);
/* Whether a 0.6 datagram, compressed or not, is one of a connection and ends in this token. */
bool ddnet_token_tail_ends(const struct ddnet_token_tail *tail, const __u8 *data, size_t len);
/*
 * Copies such a datagram with `to` in the place of `from`, and returns the copy's length; 0 if it
 * does not end in `from`. One that would grow too long for a peer comes out uncompressed. `out`
 * has room for DDNET_DATAGRAM_MAX bytes.
 */
size_t ddnet_token_tail_splice(const struct ddnet_token_tail *from,
                               const struct ddnet_token_tail *to, const __u8 *data, size_t len,
                               __u8 *out);
