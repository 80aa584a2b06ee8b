/* Version 2 of the PROXY protocol, which tells a server who really sent a datagram. */
#pragma once

#include "base/addr.h"

enum { PROXY_HEADER_MAX = 52 };

/* Returns its length. Without a peer, it marks the datagram as midlane's own. */
size_t proxy_header_write(uint8_t out[PROXY_HEADER_MAX], const struct peer *peer);
