/* What happened on a worker, for the control thread. Dropped and counted if it falls behind. */
#pragma once

#include "base/addr.h"
#include "base/lengths.h"

enum event_kind {
    EVENT_SESSION_OPENED,
    EVENT_SESSION_CLOSED, /* text: why */
    EVENT_SESSION_NAMED,  /* text: the player's name */
    EVENT_REDIRECT,       /* text: the destination; port: where the player was sent */
    EVENT_SERVER_UP,      /* These two are a probe's result, if asked for or news. */
    EVENT_SERVER_DOWN,
    EVENT_FIRST_PACKET, /* A session has opened, of any kind, while the route awaits one. */
    EVENT_BACKEND,      /* One of several servers has a new health. text: that; server: which */
};

struct relay_event {
    enum event_kind kind;
    int64_t at_ms; /* Unix time. */
    uint64_t route_id;
    char route[ROUTE_NAME_MAX + 1];
    uint64_t session_id; /* 0 for a route's own events. */
    struct addr client;
    struct addr server;
    uint16_t port;
    char text[PLAYER_NAME_MAX + 1];
};
