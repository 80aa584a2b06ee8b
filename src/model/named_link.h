/* Links with a name: a process or a range of clients is on one in place of its route's. */
#pragma once

#include "base/addr.h"
#include "model/scenario.h"

enum { NAMED_LINKS_MAX = 64, LINK_NAME_MAX = 32 };

struct named_link {
    char name[LINK_NAME_MAX + 1];
    struct cidr_list clients;
    struct link_change link; /* A direction that it leaves alone follows the route. */
};

/* Immutable once its route's spec is handed on, so specs share it. */
struct named_links {
    atomic_uint refs;
    size_t count;
    struct named_link items[NAMED_LINKS_MAX];
};

/* What a route has counted of one. */
struct link_tally {
    char name[LINK_NAME_MAX + 1];
    uint64_t sessions_opened;
    size_t sessions;
    struct traffic traffic[DIRECTIONS];
};

/* All of these take NULL for no links. */
struct named_links *named_links_ref(struct named_links *links);
void named_links_unref(struct named_links *links);
size_t named_links_count(const struct named_links *links);
const struct named_link *named_links_find(const struct named_links *links, const char *name);
/* The first that has this address among its clients, or NULL. */
const struct named_link *named_links_for_client(const struct named_links *links,
                                                const struct ip *ip);
/* For a name from MIDLANE_LINK. The error lists those that there are. */
bool named_links_check(const struct named_links *links, const char *name, struct error *err);
