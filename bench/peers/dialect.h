/* What clients and server say to each other. Every request gets exactly one reply. */
#pragma once

#include "peers/port.h"

struct hearing {
    enum { HEARD_OTHER, HEARD_WELCOME, HEARD_REPLY } kind;
    uint64_t sent_unix_ns;    /* Of the request that this replies to. */
    uint64_t arrived_unix_ns; /* When that reached the server; 0 if it does not say. */
    bool rewritten;           /* The welcome shows that the proxy's rules acted on it. */
    bool vital;               /* It brought the next of the messages that must not be lost. */
};

/* Each side keeps `state_size` bytes for a client, zeroed at first. */
struct dialect {
    const char *name;
    size_t state_size;
    unsigned server_options; /* Of enum port_option. */
    /* The first datagram of an exchange that ends in HEARD_WELCOME. */
    void (*greet)(void *state, uint32_t client, struct writer *out);
    void (*request)(void *state, uint64_t unix_ns, struct writer *out);
    /* These two may send any number of datagrams back. */
    struct hearing (*hear)(void *state, const struct arrival *in, const struct path *back);
    void (*answer)(void *state, const struct arrival *in, const struct path *back);
    /* Whether answer() needs its state, which costs the server a look-up. */
    bool server_has_state;
};

/* 100 opaque bytes, echoed. */
extern const struct dialect dialect_plain;
/* The same, and the server writes in when each arrived. */
extern const struct dialect dialect_stamped;
/* Like plain, but each request has a length from 40 to 160, at random. */
extern const struct dialect dialect_mixed;
extern const struct dialect dialect_ddnet;
/* The same with as many vital chunks as the captures have. */
extern const struct dialect dialect_ddnet_lively;
/* Its round trips are right only with one request in flight for each client. */
extern const struct dialect dialect_idtech3;

const struct dialect *dialect_find(const char *name, struct error *err);
