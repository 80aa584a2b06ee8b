/* The PROXY protocol, which tells a server who really sent a datagram. */
#pragma once

#include "base/addr.h"
#include "base/reader.h"

enum { PROXY_HEADER_MAX = 52 };

enum proxy_header {
    PROXY_HEADER_NONE,
    PROXY_HEADER_BAD,
    PROXY_HEADER_OWN, /* It names no client that has an IP address: the sender speaks for itself. */
    PROXY_HEADER_CLIENT,
};

/* Writes version 2, and returns its length. Without a peer, it marks the datagram as midlane's own.
 */
size_t proxy_header_write(uint8_t out[PROXY_HEADER_MAX], const struct peer *peer);
/*
 * Takes a header of version 1 or 2 off the reader, which is left alone if there is none. The
 * addresses, of one family, are valid for PROXY_HEADER_CLIENT.
 */
enum proxy_header proxy_header_read(struct reader *r, struct addr *client,
                                    struct addr *destination);
