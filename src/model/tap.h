/* What the relay tells those who watch its traffic. */
#pragma once

#include "base/addr.h"
#include "model/route_spec.h"
#include "model/traffic.h"

enum tap_kind {
    /* A datagram as it crosses the client's side, for recordings. */
    TAP_WIRE = 1 << 0,
    /*
     * A datagram as the protocol saw or made it, once its fate is known: up after the link, down
     * before it. One that the link loses on the way up is reported at once.
     */
    TAP_FATE = 1 << 1,
    /* A datagram as it enters the link, or where that would be, with what the link decided. */
    TAP_LINK = 1 << 2,
};

enum { FATE_PLACES = 64 };

struct fate {
    enum drop drop;
    uint64_t number; /* As `drop=` counts it; 0 for one that was dropped before the link. */
    uint64_t delay_ns;
    uint64_t withheld; /* A bit for each of its first FATE_PLACES messages that was kept back. */
    bool duplicated;
    bool corrupted;
    bool reordered;
    bool rewritten; /* The protocol sent something else in its place. */
    bool made;      /* midlane's own: it stands for no datagram that was received. */
};

/* Valid only during the call that hands it over. */
struct tap_report {
    enum tap_kind kind;
    struct route_spec *route;
    uint64_t route_id;
    uint64_t session_id; /* 0 for a datagram that has none. */
    struct addr client;
    struct addr local; /* The address that the client wrote to. */
    enum direction direction;
    uint64_t unix_ns;
    const uint8_t *data;
    size_t len;
    struct fate fate;
    const struct link_spec *netem; /* In force for its session and direction. */
    const char *link_name;         /* NULL unless its session is on a named link. */
};

/* Which reports a watcher wants. `report` runs on the workers, several at once, and never waits. */
struct tap {
    unsigned kinds;
    uint64_t route_id;   /* 0 for every route. */
    uint64_t session_id; /* 0 for every datagram. */
    void (*report)(const struct tap *tap, const struct tap_report *report);
};

bool tap_covers(const struct tap *tap, uint64_t route_id, uint64_t session_id);
