#include "model/resume_counts.h"

const char *resume_outcome_name(enum resume_outcome outcome)
{
    static const char *const names[RESUME_OUTCOMES] = {
        [RESUME_DONE] = "resumed",
        [RESUME_OTHER_BOOT] = "other_boot",
        [RESUME_EXPIRED] = "expired",
        [RESUME_ROUTE_GONE] = "route_gone",
        [RESUME_ROUTE_CHANGED] = "route_changed",
        [RESUME_DAMAGED] = "damaged",
        [RESUME_CRASHED] = "resume_crashed",
        [RESUME_NO_ROOM] = "no_room",
        [RESUME_CLOSED] = "closed",
    };

    return names[outcome];
}
