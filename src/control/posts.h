/* The HTTP requests that protocols ask for with protocol_post(). */
#pragma once

#include "control/resolver.h"
#include "engine/engine.h"

#include <openssl/types.h>

struct posts {
    struct relay *relay;
    struct resolver *resolver; /* Its loop is the one that they run on. */
    SSL_CTX *tls;              /* Made for the first that needs it. */
    struct list jobs;          /* Oldest first. */
    size_t count;
    size_t running;
    bool held;
    bool starting;
};

void posts_init(struct posts *posts, struct relay *relay, struct resolver *resolver);
/* Takes the request's post. */
void posts_serve(struct posts *posts, const struct relay_request *request);

/* Before an upgrade: fails those that are on the wire. One that waits for a name is left. */
void posts_cut_short(struct posts *posts);
/* A stop begins with this, before the resolver's: from here on only farewells are kept. */
void posts_hold(struct posts *posts);
/* And ends with this, which gives them two seconds, and frees everything. */
void posts_finish(struct posts *posts);
