/*
 * Datagrams for one peer that the kernel takes as one message and cuts apart again (UDP_SEGMENT).
 * Most of a relay's time goes on the kernel's send path, and a bundle passes that only once.
 * Each element of the message's vector is one datagram.
 */
#pragma once

#include "base/common.h"

#include <sys/socket.h>

#define GSO_CONTROL_BYTES CMSG_SPACE(sizeof(uint16_t))

/* A kernel before 4.18 would ignore the request to cut, and send one long datagram. */
bool gso_is_supported(void);

/* Whether a datagram of this length may follow those in the message, which has at least one. */
bool gso_accepts(const struct msghdr *message, size_t len);
/* The message's control buffer must have GSO_CONTROL_BYTES to spare. */
void gso_seal(struct msghdr *message);
