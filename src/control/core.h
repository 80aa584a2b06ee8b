/* The control thread's state, shared by the files that make up control.h. */
#pragma once

#include "control/control.h"
#include "control/inquiries.h"
#include "control/posts.h"
#include "control/resolver.h"

enum { CONTROL_EVENTS = 4 };

/* A route that was waiting for the network when it was saved. */
struct kept_wait {
    char route[ROUTE_NAME_MAX + 1];
    struct error why;
};

struct control {
    struct config *config;
    struct config *first_config; /* The store and the services keep pointers into it. */
    struct event_base *base;
    struct store *store;
    struct relay *relay;
    struct resume_folder *resume_folder; /* Borrowed, or NULL. */
    struct resolver resolver;
    struct posts posts;
    struct event *events[CONTROL_EVENTS];
    struct event *reaper; /* Pending while removed routes drain. */
    struct list watchers;
    bool quitting;
    struct error failure; /* Empty unless the process is to exit with it. */
    uint64_t ticks;
    uint64_t last_reload;
    size_t reloads_under_way;
    size_t protocol_lookups; /* Under way. */

    struct upgrader *upgrader;
    struct checkpoint *checkpoint;
    struct kept_wait *kept_waits;
    size_t kept_wait_count;

    struct inquiries inquiries;
    struct list moves; /* Waiting for their destination's probe. */
    size_t move_count;
    struct list refreshes; /* Of servers' names. */
    /* While a command changes the store, where its hook counts the sessions reached. */
    size_t *reached;
    bool importing; /* The import enforces its bans itself, in one pass over the sessions. */
};

/* Deals with the requests and events that are there already, so that a busy console ends it too. */
void control_take_queued(struct control *control);
