/* What DDNet's `intercept` and `admit` would make of a stranger's datagram. It needs no libc. */
#pragma once

#include "games/common/cookie_hash.h"
#include "games/screen.h"

enum { DDNET_SCREEN = 1 };

/* The policy's words. The secret is the first 8 bytes of the one that a master's challenge bears.
 */
enum { DDNET_SCREEN_FLAGS, DDNET_SCREEN_KEY, DDNET_SCREEN_SECRET = DDNET_SCREEN_KEY + 2 };
enum {
    DDNET_SCREEN_STRICT = 1,
    DDNET_SCREEN_SIXUP = 2,
    DDNET_SCREEN_ANSWERS = 4,
    DDNET_SCREEN_REGISTERS = 8,
};

enum ddnet_screen_shape {
    SEEN_OTHER,
    SEEN_QUERY,
    SEEN_CONNECT,
    SEEN_TOKENLESS_CONNECT,
    SEEN_ECHO,       /* An ACCEPT or a first packet, which ends in a token. */
    SEEN_COMPRESSED, /* A first packet whose token is not in the clear. */
    SEEN_SIXUP_QUERY,
    SEEN_SIXUP_TOKEN,
    SEEN_SIXUP_CONNECT,
};

SCREEN_INLINE enum ddnet_screen_shape ddnet_screen_shape(const struct screen_datagram *datagram)
{
    __u64 start = screen_read(datagram, 0, 4);
    __u64 len = datagram->len;

    if (len > 1400 || len < 4)
        return SEEN_OTHER;
    if (start >> 24 == 0x21)
        return len >= 17 && screen_read(datagram, 9, 4) == 0xffffffff ? SEEN_SIXUP_QUERY
                                                                      : SEEN_OTHER;
    if (screen_read(datagram, 0, 6) == 0xffffffffffff || start >> 16 == SCREEN_TAG(0, 0, 'x', 'e'))
        return len >= 14 && screen_read(datagram, 6, 4) == 0xffffffff ? SEEN_QUERY : SEEN_OTHER;
    if (start >> 8 == 0x040000) {
        __u64 type = len >= 512 ? screen_read(datagram, 7, 1) : 0;

        return type == 5 ? SEEN_SIXUP_TOKEN : type == 1 ? SEEN_SIXUP_CONNECT : SEEN_OTHER;
    }
    if ((start & 0xfc00ffff) == 0x10000001) {
        if (len >= 12 && screen_read(datagram, 4, 4) == SCREEN_TAG('T', 'K', 'E', 'N'))
            return SEEN_CONNECT;
        return start == 0x10000001 ? SEEN_TOKENLESS_CONNECT : SEEN_OTHER;
    }
    /* With nothing acknowledged yet. The resend flag may be set. */
    if ((start >> 16 & 0xbfff) == 0x8000)
        return SEEN_COMPRESSED;
    return len >= 8 && (start >> 16 & 0xafff) == 0 ? SEEN_ECHO : SEEN_OTHER;
}

SCREEN_FUNCTION __u32 ddnet_screen_hash(__u64 key_0, __u64 key_1, __u64 ip_0, __u64 ip_1,
                                        __u64 period_and_ports)
{
    const union {
        __u64 halves[2];
        __u32 words[4];
    } ip = { { ip_0, ip_1 } };

    return cookie_hash(&(struct cookie_key){ { key_0, key_1 } }, ip.words,
                       (__u16)(period_and_ports >> 16), (__u16)period_and_ports,
                       (period_and_ports >> 32) * COOKIE_LIFE_NS);
}

SCREEN_INLINE __u32 ddnet_screen_cookie(const struct screen_policy *policy,
                                        const struct screen_datagram *datagram, __u64 age_ns)
{
    return ddnet_screen_hash(policy->words[DDNET_SCREEN_KEY], policy->words[DDNET_SCREEN_KEY + 1],
                             datagram->from.halves[0], datagram->from.halves[1],
                             (datagram->now_ns - age_ns) / COOKIE_LIFE_NS << 32 |
                                 datagram->from_port << 16 | datagram->to_port);
}

SCREEN_INLINE bool ddnet_screen_echoes(const struct screen_policy *policy,
                                       const struct screen_datagram *datagram,
                                       enum ddnet_screen_shape shape)
{
    const __u8 *last = datagram->tail + sizeof datagram->tail - 4;
    __u64 token = shape == SEEN_ECHO ? SCREEN_TAG(last[0], last[1], last[2], last[3])
                                     : screen_read(datagram, 3, 4);

    return token == ddnet_screen_cookie(policy, datagram, 0) ||
           token == ddnet_screen_cookie(policy, datagram, COOKIE_LIFE_NS);
}

SCREEN_INLINE __u32 ddnet_screen_answer(const struct screen_policy *policy,
                                        const struct screen_datagram *datagram,
                                        enum ddnet_screen_shape shape, struct screen_answer *answer)
{
    if (shape == SEEN_CONNECT) {
        screen_write(answer, 0, 8, 0x10000002ULL << 32 | SCREEN_TAG('T', 'K', 'E', 'N'));
    } else {
        screen_write(answer, 0, 3, 0x040000);
        screen_write(answer, 3, 4, screen_read(datagram, 8, 4));
        screen_write(answer, 7, 1, 5);
    }
    screen_write(answer, 8, 4, ddnet_screen_cookie(policy, datagram, 0));
    return SCREEN_VERDICT(LANE_ANSWER, SCREENED_ANSWERED);
}

/* Whether it has a challenge's tag, in either dialect. Sets *secret if so. */
SCREEN_INLINE bool ddnet_screen_challenge(const struct screen_datagram *datagram, __u64 *secret)
{
    const __u64 tag = 0xffffffffULL << 32 | SCREEN_TAG('c', 'h', 'a', 'l');

    if (screen_read(datagram, 0, 1) == 0x21) {
        *secret = screen_read(datagram, 17, 8);
        return screen_read(datagram, 5, 4) == 0xffffffff && screen_read(datagram, 9, 8) == tag;
    }
    *secret = screen_read(datagram, 14, 8);
    return screen_read(datagram, 0, 6) == 0xffffffffffff && screen_read(datagram, 6, 8) == tag;
}

SCREEN_INLINE __u32 ddnet_screen(const struct screen_policy *policy,
                                 const struct screen_datagram *datagram,
                                 struct screen_answer *answer)
{
    __u64 flags = policy->words[DDNET_SCREEN_FLAGS];
    enum ddnet_screen_shape shape = ddnet_screen_shape(datagram);
    bool asks =
        shape == SEEN_CONNECT || shape == SEEN_TOKENLESS_CONNECT || shape >= SEEN_SIXUP_TOKEN;
    bool answers = (flags & DDNET_SCREEN_ANSWERS) && datagram->standing == STANDING_GOOD;
    bool is_known = shape == SEEN_QUERY || shape == SEEN_CONNECT ||
                    (shape >= SEEN_SIXUP_QUERY && (flags & DDNET_SCREEN_SIXUP));
    __u64 secret;
    bool is_challenge = ddnet_screen_challenge(datagram, &secret);

    if (is_challenge && (flags & DDNET_SCREEN_REGISTERS))
        return secret == policy->words[DDNET_SCREEN_SECRET]
                   ? SCREEN_VERDICT(LANE_FREE, 0)
                   : SCREEN_VERDICT(LANE_JUNK, SCREENED_BAD_TOKEN);
    if ((shape == SEEN_ECHO || (shape == SEEN_SIXUP_CONNECT && is_known)) &&
        ddnet_screen_echoes(policy, datagram, shape))
        return datagram->standing == STANDING_GOOD ? SCREEN_VERDICT(LANE_OPENING, 0)
                                                   : screen_refusal(datagram, true);
    if (datagram->standing == STANDING_DENIED)
        return screen_refusal(datagram, asks);
    if (!is_known && (answers || (flags & DDNET_SCREEN_STRICT))) {
        if (asks)
            return SCREEN_VERDICT(LANE_REFUSAL, SCREENED_UNSUPPORTED);
        return SCREEN_VERDICT(shape == SEEN_COMPRESSED ? LANE_DOUBT : LANE_JUNK, SCREENED_FILTERED);
    }
    if (datagram->standing == STANDING_BANNED)
        return screen_refusal(datagram, asks);
    /* A server that registers by itself is challenged through us, with a secret that we lack. */
    if (shape == SEEN_QUERY || shape == SEEN_SIXUP_QUERY)
        return SCREEN_VERDICT(is_challenge ? LANE_DOUBT : LANE_QUERY, SCREENED_QUERY_LIMIT);
    if (!answers)
        return SCREEN_VERDICT(LANE_FREE, 0);
    return shape == SEEN_SIXUP_CONNECT ? SCREEN_VERDICT(LANE_JUNK, SCREENED_BAD_TOKEN)
                                       : ddnet_screen_answer(policy, datagram, shape, answer);
}
