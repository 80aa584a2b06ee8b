/* The one list of classifiers, through which the kernel program reaches the games. */
#pragma once

#include "games/ddnet/fast/classifier.h"
#include "games/fast_path.h"
#include "games/idtech3/classifier.h"

FAST_INLINE enum fast_verdict games_classify(__u32 classifier, struct fast_datagram *datagram,
                                             const void *table)
{
    switch (classifier) {
    case IDTECH3_CLASSIFIER:
        return idtech3_classify(datagram, table);
    case DDNET_CLASSIFIER:
        return ddnet_classify(datagram, table);
    default:
        return FAST_COME_UP;
    }
}
