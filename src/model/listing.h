/* Whether a route is in its game's server browser, and why not. */
#pragma once

#include "base/common.h"

/* Of several registrations, the one that comes first here speaks for the route. They are saved. */
enum listing_state {
    LISTING_OFF,
    LISTING_LISTED,
    LISTING_PENDING,
    LISTING_NO_CHALLENGE,
    LISTING_REFUSED,
    LISTING_NO_MASTER,
    LISTING_SERVER_DOWN,
    LISTING_DRAINING,
    LISTING_STATES,
};

enum { LISTING_REASON_MAX = 319, REGISTRATIONS_MAX = 4 };

struct listing_status {
    enum listing_state state;
    char reason[LISTING_REASON_MAX + 1]; /* Empty while it is off or listed. */
};

struct listing_info {
    struct listing_status status;
    struct {
        const char *name; /* A string constant, in the game's words. */
        struct listing_status status;
    } registrations[REGISTRATIONS_MAX];
    size_t registration_count;
};

/* Such as "no_challenge". */
const char *listing_state_name(enum listing_state state);
