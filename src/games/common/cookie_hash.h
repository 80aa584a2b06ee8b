/* The cookie's arithmetic. It needs no libc, so that the kernel program makes the same cookies. */
#pragma once

#include <linux/types.h>

/* A cookie holds for at least this long, and less than twice that. */
#define COOKIE_LIFE_NS ((__u64)30 * 1000 * 1000 * 1000)

#define COOKIE_INLINE static inline __attribute__((always_inline))

struct cookie_key {
    __u64 words[2];
};

struct cookie_sip {
    __u64 a, b, c, d;
};

COOKIE_INLINE __u64 cookie_rotate(__u64 word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

COOKIE_INLINE void cookie_round(struct cookie_sip *s)
{
    s->a += s->b;
    s->c += s->d;
    s->b = cookie_rotate(s->b, 13) ^ s->a;
    s->d = cookie_rotate(s->d, 16) ^ s->c;
    s->a = cookie_rotate(s->a, 32) + s->d;
    s->c += s->b;
    s->b = cookie_rotate(s->b, 17) ^ s->c;
    s->d = cookie_rotate(s->d, 21) ^ s->a;
    s->c = cookie_rotate(s->c, 32);
}

COOKIE_INLINE void cookie_absorb(struct cookie_sip *s, __u64 word)
{
    s->d ^= word;
    cookie_round(s);
    cookie_round(s);
    s->a ^= word;
}

/* SipHash-2-4 of three little-endian words. */
COOKIE_INLINE __u64 cookie_siphash(const struct cookie_key *key, __u64 first, __u64 second,
                                   __u64 third)
{
    struct cookie_sip s = { key->words[0] ^ 0x736f6d6570736575, key->words[1] ^ 0x646f72616e646f6d,
                            key->words[0] ^ 0x6c7967656e657261,
                            key->words[1] ^ 0x7465646279746573 };

    cookie_absorb(&s, first);
    cookie_absorb(&s, second);
    cookie_absorb(&s, third);
    cookie_absorb(&s, (__u64)(3 * sizeof first) << 56);
    s.c ^= 0xff;
    cookie_round(&s);
    cookie_round(&s);
    cookie_round(&s);
    cookie_round(&s);
    return s.a ^ s.b ^ s.c ^ s.d;
}

/*
 * `ip` holds the client's 16 bytes as they are on the wire, IPv4 in its mapped form. The ports and
 * the result are in host order, and now_ns is CLOCK_MONOTONIC. Never 0 or all ones, which
 * handshakes use for "no token".
 */
COOKIE_INLINE __u32 cookie_hash(const struct cookie_key *key, const __u32 ip[4], __u16 client_port,
                                __u16 listen_port, __u64 now_ns)
{
    __u64 period = now_ns / COOKIE_LIFE_NS;
    __u64 hash = cookie_siphash(key, (__u64)ip[1] << 32 | ip[0], (__u64)ip[3] << 32 | ip[2],
                                period << 32 | (__u64)client_port << 16 | listen_port);

    return (__u32)(1 + hash % 0xfffffffe);
}
