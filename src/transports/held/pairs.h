/* Takes the datagrams of the program's sockets through sessions. */
#pragma once

#include "transports/held/sockets.h"

bool pairs_init(struct holder *holder);
void pairs_fini(struct holder *holder);
/* A datagram that the program sent, and one that came to its real socket. */
void pairs_send(struct held_socket *sock, const struct handover *header, const uint8_t *data,
                size_t len);
void pairs_receive(struct held_socket *sock, const struct handover *header, const uint8_t *data,
                   size_t len);
/* For a closed socket: drops what was coming to it. Returns when its next datagram leaves, or
 * NEVER. */
uint64_t pairs_drain(struct held_socket *sock);
void pairs_end(struct held_socket *sock);

/* For struct transport. */
enum drop pair_connect(struct session *session);
void pair_hang_up(struct session *session);
void pair_rebind(struct session *session);
enum drop pair_transmit(struct session *session, enum direction direction,
                        struct tx_datagram *datagram);
