/* The one list of screens, through which the kernel program asks the games about strangers. */
#pragma once

#include "games/ddnet/screen.h"
#include "games/idtech3/screen.h"
#include "games/screen.h"

SCREEN_INLINE __u32 games_screen(const struct screen_policy *policy,
                                 const struct screen_datagram *datagram,
                                 struct screen_answer *answer)
{
    switch (policy->game) {
    case DDNET_SCREEN:
        return ddnet_screen(policy, datagram, answer);
    case IDTECH3_SCREEN:
        return idtech3_screen(policy, datagram);
    default:
        return datagram->standing == STANDING_GOOD ? SCREEN_VERDICT(LANE_FREE, 0)
                                                   : screen_refusal(datagram, false);
    }
}
