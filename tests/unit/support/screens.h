/* Holds the games' screens against what the engine does with the same datagram. */
#pragma once

#include "base/common.h"
#include "games/screen.h"

/* A route and a sender are a sum of these. */
enum {
    TRIAL_AUTO = 1 << 0,
    TRIAL_IDTECH3 = 1 << 1,
    TRIAL_BANNED = 1 << 2,
    TRIAL_DENIED = 1 << 3,
    TRIAL_COOKIES = 1 << 4,
    TRIAL_EXTRAS = 1 << 5, /* 0.7; in id Tech 3, PunkBuster and rcon. */
    TRIAL_LISTED = 1 << 6, /* It registers; in id Tech 3, the sender is its master. */
    TRIAL_KNOWS = 1 << 7,  /* The sender's cookie is written where DDNet has its token. */
    TRIALS = 1 << 8,
};

/* Aborts where the two disagree, and otherwise returns the screen's verdict. */
uint32_t screens_compare(unsigned trial, const uint8_t *given, size_t len);
