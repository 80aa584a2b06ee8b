/*
 * What a watch does not tell of a bucket: that entries were purged, that its leader changed, that
 * it has too few replicas. Requests go out without waiting, so a missing answer holds up nothing.
 */
#pragma once

#include "store/nats/bus.h"

#include <jansson.h>

struct survey {
    /* Set these first, and zero the rest. */
    struct bus *bus;
    natsConnection *nats;
    const char *reply_prefix;
    const char *bucket;

    struct bucket_extent extent;
    /* Set here, and cleared by whoever acts on them. */
    bool shrank;  /* Some entry has gone, if only by being replaced. */
    bool emptied; /* All that it held may be gone, or writes were lost with its leader. */

    char leader[256];
    int replicas;
    uint64_t grow_ns;
    bool asked_to_grow;
    bool warned;
};

natsStatus survey_ask(struct survey *survey);
/* `topic` is what follows reply_prefix in an answer's subject. False for another survey's. */
bool survey_read(struct survey *survey, const char *topic, const json_t *answer);
