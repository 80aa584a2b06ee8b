/* A session's own socket to the server, with the source port and address that it holds. */
#pragma once

#include "engine/session.h"

/* These are the session functions of struct transport. */
enum drop upstream_connect(struct session *session);
void upstream_hang_up(struct session *session);
void upstream_rebind(struct session *session);

/* Queues a datagram for a socket connected to the route's server. `peer` is its sender, or NULL. */
void upstream_send(struct route *route, int fd, const struct peer *peer,
                   struct tx_datagram *datagram);
void upstream_count_overflow(struct session *session);
