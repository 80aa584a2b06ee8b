/* Runs the backends' probes, and is the one writer of their health. */
#pragma once

#include "engine/shard.h"

/* False without memory. */
bool probing_init(struct shard *shard);
void probing_fini(struct shard *shard);
/* After the route has started or changed: a route that watches its servers begins to. */
void probing_watch(struct shard *shard);
/* The protocol has changed wants_watch. */
void probing_follow_protocol(struct shard *shard);
/* Of the server in use, for a protocol with a probe. EVENT_SERVER_UP or EVENT_SERVER_DOWN follows.
 */
void probing_start(struct shard *shard);
/* A datagram on the route's own socket to it. */
void probing_receive(struct backend *backend, const uint8_t *data, size_t len);
/* The backend has another address, or none. */
void probing_forget(struct backend *backend);
void probing_keep(struct backend *backend, struct saved *saved);

/* What the traffic itself shows. The first two take NULL, for a server that was given up. */

void probing_heard(struct backend *backend);
/* An ICMP error. */
void probing_refused(struct backend *backend);
/* No route to it. */
void probing_cut_off(struct backend *backend);
/* Once a second. `owed` is how many of its sessions have long been retrying in vain. */
void probing_review(struct backend *backend, size_t owed);
