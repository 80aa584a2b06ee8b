/*
 * The source pool: an upstream address for each client IP, so that a server sees players as the
 * separate people they are. The address is a keyed hash of the IP, and so survives a restart.
 */
#pragma once

#include "base/addr.h"
#include "base/error.h"
#include "base/table.h"
#include "model/route_spec.h"

#include <pthread.h>

/* What one route draws from. */
struct pool {
    bool enabled;
    struct cidr range;
    struct ip server; /* Never given out, unless it is localhost's own. */
    uint8_t key[POOL_KEY_BYTES];
};

struct pool_holder {
    struct ip source_prefix;
    struct ip home; /* The address that the hash gave. */
};

/* One address, and the client whose sessions use it. */
struct pool_mapping {
    struct table_node by_source;
    struct table_node by_holder; /* Only if it is not at home. */
    struct ip source;
    struct pool_holder holder;
    uint32_t sessions;
};

/* The addresses in use on all routes, since several may lead to one server. Any thread. */
struct pool_table {
    pthread_mutex_t lock;
    struct table by_source;
    struct table moved;
};

enum pool_news { POOL_USUAL, POOL_MOVED, POOL_SHARED };

/* The same on every start on this machine, and known to nobody outside it. */
void pool_machine_key(uint8_t key[POOL_KEY_BYTES]);
/* Fails if the range cannot serve this server; with EADDRNOTAVAIL if only its route is missing. */
bool pool_init(struct pool *pool, const struct pool_spec *spec, const struct ip *server,
               const uint8_t machine_key[POOL_KEY_BYTES], struct error *err);
uint64_t pool_size(const struct pool *pool);

bool pool_table_init(struct pool_table *mappings);
void pool_table_fini(struct pool_table *mappings);
/* `news` says if this client had to move aside, or to share. NULL without memory. */
struct pool_mapping *pool_take(struct pool_table *mappings, const struct pool *pool,
                               const struct ip *client, enum pool_news *news);
/* An address that nobody uses, for the holder of this one. NULL if there is none. */
struct pool_mapping *pool_take_another(struct pool_table *mappings, const struct pool *pool,
                                       const struct pool_mapping *present);
/* Who a client is to this pool. */
struct pool_holder pool_holder_of(const struct pool *pool, const struct ip *client);
/* This very address, for a session that is restored; shared if it is in use. NULL without memory.
 */
struct pool_mapping *pool_claim(struct pool_table *mappings, const struct ip *source,
                                const struct pool_holder *holder);
void pool_return(struct pool_table *mappings, struct pool_mapping *mapping);
