/*
 * Datagrams as ready-made frames for a packet socket, which skips the kernel's UDP and IP output.
 * A relay does as much kernel work as its clients and server together, so with one core for each
 * side they can saturate it only by sending more cheaply than it does.
 */
#pragma once

#include "base/addr.h"
#include "base/writer.h"

#include <linux/if_packet.h>

enum { FRAME_HEADER_BYTES = 42 };

/* Returns a socket that only sends, or -1 with errno set. Describes the device in *found. */
int frames_open(const char *device, struct sockaddr_ll *found);
/* What goes before a payload. It is addressed to the device's own hardware address. */
void frames_write_header(struct writer *out, const struct sockaddr_ll *device,
                         const struct addr *from, const struct addr *to, size_t payload_len);
