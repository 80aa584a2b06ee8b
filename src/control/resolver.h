/* Host names, looked up in the background through /etc/hosts and the DNS. */
#pragma once

#include "base/addr.h"
#include "base/error.h"
#include "base/list.h"

#include <event2/event.h>

struct resolver {
    struct event_base *base;
    struct list lookups;
    size_t count;
    bool stopped;
};

struct resolved {
    struct addr best;
    struct host_addrs families; /* One answer of each, if a name was looked up. */
};

/* `found` is NULL on failure, and `err` then says why. */
typedef void lookup_done(void *arg, const struct resolved *found, const struct error *err);

void resolver_init(struct resolver *resolver, struct event_base *base);
/* Fails every lookup under way, and all later ones. Not from inside the event loop. */
void resolver_stop(struct resolver *resolver);

/*
 * Ends in `done` exactly once, perhaps before it returns. Of several answers the best is `current`
 * (which may be NULL), so that round-robin DNS changes nothing, and otherwise IPv4, which every
 * game speaks.
 */
void resolver_lookup(struct resolver *resolver, const struct endpoint *endpoint,
                     const struct addr *current, lookup_done *done, void *arg);
