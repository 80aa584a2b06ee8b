/* Shorthands for libevent, whose loop is the control thread's. */
#pragma once

#include "base/common.h"

#include <event2/event.h>

/* The parameters of a callback that needs only its `arg`. */
#define LOOP_ARG                                                                                   \
    evutil_socket_t loop_fd __attribute__((unused)), short loop_what __attribute__((unused)),      \
        void *arg

/* Rounded up, so that it does not run early. */
static inline void loop_after(struct event *timer, uint64_t ns)
{
    uint64_t us = (ns + NS_PER_US - 1) / NS_PER_US;

    event_add(timer, &(struct timeval){ (time_t)(us / 1000000), (suseconds_t)(us % 1000000) });
}

/* Harmless on NULL, which it leaves. */
static inline void loop_drop(struct event **event)
{
    if (*event)
        event_free(*event);
    *event = NULL;
}
