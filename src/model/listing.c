#include "model/listing.h"

const char *listing_state_name(enum listing_state state)
{
    static const char *const names[LISTING_STATES] = {
        [LISTING_OFF] = "off",
        [LISTING_LISTED] = "listed",
        [LISTING_PENDING] = "pending",
        [LISTING_NO_CHALLENGE] = "no_challenge",
        [LISTING_REFUSED] = "refused",
        [LISTING_NO_MASTER] = "no_master",
        [LISTING_SERVER_DOWN] = "server_down",
        [LISTING_DRAINING] = "draining",
    };

    return names[state];
}
