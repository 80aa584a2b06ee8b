/* What has become of the sessions that an earlier process left in the resume folder. */
#pragma once

#include "base/common.h"

/* Their counts are saved in this order. */
enum resume_outcome {
    RESUME_DONE,
    RESUME_OTHER_BOOT,
    RESUME_EXPIRED,
    RESUME_ROUTE_GONE,
    RESUME_ROUTE_CHANGED,
    RESUME_DAMAGED,
    RESUME_CRASHED,
    RESUME_NO_ROOM,
    RESUME_CLOSED,
    RESUME_OUTCOMES
};

struct resume_counts {
    size_t recorded;
    size_t unrecorded;
    uint64_t outcomes[RESUME_OUTCOMES];
};

const char *resume_outcome_name(enum resume_outcome outcome);
