/* What id Tech 3's `admit` would make of a stranger's datagram, as far as the kernel can tell. */
#pragma once

#include "games/screen.h"

enum { IDTECH3_SCREEN = 2 };

/* The policy's words: flags, and then for each master's address its screen_hash() with seed 0. */
enum { IDTECH3_SCREEN_FLAGS, IDTECH3_SCREEN_MASTERS, IDTECH3_SCREEN_MASTERS_MAX = 16 };
enum { IDTECH3_SCREEN_RCON = 1, IDTECH3_SCREEN_PUNKBUSTER = 2 };

/* Whether these four letters, in either case, stand at `at`. */
SCREEN_INLINE bool idtech3_has_letters(const struct screen_datagram *datagram, unsigned at,
                                       const char *letters)
{
    return (screen_read(datagram, at, 4) | 0x20202020) ==
           SCREEN_TAG(letters[0], letters[1], letters[2], letters[3]);
}

/* As oob_command(), for a word of 4 to 12 letters. */
SCREEN_INLINE bool idtech3_has_word(const struct screen_datagram *datagram, const char *word,
                                    unsigned len)
{
    return idtech3_has_letters(datagram, 4, word) &&
           (len <= 8 || idtech3_has_letters(datagram, 8, word + 4)) &&
           idtech3_has_letters(datagram, len, word + len - 4) &&
           screen_read(datagram, 4 + len, 1) <= ' ';
}

#define IDTECH3_IS(datagram, command) idtech3_has_word(datagram, command, sizeof(command) - 1)

SCREEN_INLINE bool idtech3_is_from_master(const struct screen_policy *policy,
                                          const struct screen_datagram *datagram)
{
    __u64 sender = screen_hash(0, datagram->from.halves, datagram->from_port);

    for (unsigned i = 0; i < IDTECH3_SCREEN_MASTERS_MAX; i++)
        if (policy->words[IDTECH3_SCREEN_MASTERS + i] == sender)
            return true;
    return false;
}

SCREEN_INLINE __u32 idtech3_screen(const struct screen_policy *policy,
                                   const struct screen_datagram *datagram)
{
    __u64 flags = policy->words[IDTECH3_SCREEN_FLAGS];
    bool is_refused = datagram->standing != STANDING_GOOD;

    if (screen_read(datagram, 0, 4) != 0xffffffff) {
        if (is_refused)
            return screen_refusal(datagram, false);
        return datagram->len < 6 ? SCREEN_VERDICT(LANE_JUNK, SCREENED_MALFORMED)
                                 : SCREEN_VERDICT(LANE_DOUBT, SCREENED_FILTERED);
    }
    if (IDTECH3_IS(datagram, "getinfo") || IDTECH3_IS(datagram, "getstatus")) {
        if (idtech3_is_from_master(policy, datagram))
            return SCREEN_VERDICT(LANE_FREE, 0);
        return is_refused ? screen_refusal(datagram, false)
                          : SCREEN_VERDICT(LANE_QUERY, SCREENED_QUERY_LIMIT);
    }
    /* The flood guard has to see every handshake, to tell whether players are starved. */
    if (IDTECH3_IS(datagram, "getchallenge") || IDTECH3_IS(datagram, "connect"))
        return is_refused ? screen_refusal(datagram, true) : SCREEN_VERDICT(LANE_FREE, 0);
    if (is_refused)
        return screen_refusal(datagram, false);
    if (IDTECH3_IS(datagram, "cookie") ||
        ((flags & IDTECH3_SCREEN_RCON) && IDTECH3_IS(datagram, "rcon")))
        return SCREEN_VERDICT(LANE_FREE, 0);
    if ((flags & IDTECH3_SCREEN_PUNKBUSTER) &&
        (screen_read(datagram, 4, 3) | 0x202000) == SCREEN_TAG(0, 'p', 'b', '_'))
        return SCREEN_VERDICT(LANE_DOUBT, SCREENED_FILTERED);
    return SCREEN_VERDICT(LANE_JUNK, SCREENED_FILTERED);
}
