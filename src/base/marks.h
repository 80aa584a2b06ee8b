/* What a datagram's IP header says besides its addresses. Zeroed, it is a plain datagram. */
#pragma once

#include <stdint.h>

struct marks {
    uint8_t tos; /* IPv6's traffic class: the DSCP in the high six bits, and ECN in the low two. */
    uint8_t ttl; /* IPv6's hop limit. 0 leaves it to the socket. */
};
