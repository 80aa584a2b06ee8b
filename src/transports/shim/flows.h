/* Takes the datagrams of the program's sockets through sessions. */
#pragma once

#include "transports/shim/sockets.h"

bool flows_init(struct shim_server *server);
void flows_fini(struct shim_server *server);
/* A datagram that the program sent, and one that came to its real socket. */
void flows_send(struct shim_socket *sock, const struct handover *header, const uint8_t *data,
                size_t len);
void flows_receive(struct shim_socket *sock, const struct handover *header, const uint8_t *data,
                   size_t len);
/* For a closed socket: drops what was coming to it. Returns when its next datagram leaves, or
 * NEVER. */
uint64_t flows_drain(struct shim_socket *sock);
void flows_end(struct shim_socket *sock);

/* For struct transport. */
enum drop flow_connect(struct session *session);
void flow_hang_up(struct session *session);
void flow_rebind(struct session *session);
enum drop flow_transmit(struct session *session, enum direction direction,
                        struct tx_datagram *datagram);
