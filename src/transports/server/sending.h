/* How a route's datagrams leave: their class, and whether they may be fragmented. */
#pragma once

#include "io/outbox.h"
#include "model/route_spec.h"

/* For each socket that sends, and again with each new spec. A closed one is left alone. */
static inline void sending_configure(const struct route_spec *spec, int fd, int family)
{
    if (fd >= 0)
        udp_set_sending(fd, family, spec->dscp.tos, spec->dont_fragment);
}

/* For each datagram, on a socket that has been configured. */
static inline void sending_mark(const struct route_spec *spec, struct tx_datagram *datagram)
{
    datagram->marks.tos = (uint8_t)((datagram->marks.tos & ~spec->dscp.mask) | spec->dscp.tos);
    datagram->socket_tos = spec->dscp.tos;
}
