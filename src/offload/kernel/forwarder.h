/* The kernel program, its tables, and the interfaces that it is attached to. */
#pragma once

#include "base/error.h"
#include "offload/kernel/flow.h"
#include "offload/kernel/screen_maps.h"

struct forwarder;

/* On failure the error names the missing capability, kernel feature or library. */
struct forwarder *forwarder_new(struct error *err);
/* Detaches it everywhere. */
void forwarder_free(struct forwarder *forwarder);

/* FLOWS_MAX of them, which the kernel writes to at any time. */
volatile struct flow_meter *forwarder_meters(const struct forwarder *forwarder);
/* These two are safe from any thread. */
bool forwarder_put(struct forwarder *forwarder, const struct flow_key *key,
                   const struct flow_rewrite *rewrite);
void forwarder_remove(struct forwarder *forwarder, const struct flow_key *key);

struct screen_maps *forwarder_screen_maps(struct forwarder *forwarder);

/* Attaches it to an interface, if need be, and returns that one's MTU; 0 if it cannot. May block.
 */
unsigned forwarder_serve(struct forwarder *forwarder, unsigned interface);
/* After interfaces have changed. */
void forwarder_review(struct forwarder *forwarder);
