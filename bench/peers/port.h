/*
 * One IPv4 socket that reads and writes in batches, as any of its host's addresses. It stands for
 * thousands of clients at the cost of one, which keeps the load cheaper than the proxy under it.
 */
#pragma once

#include "base/addr.h"
#include "base/writer.h"

enum { PORT_BATCH = 64, PORT_DATAGRAM_MAX = 1400 };

/* Valid until the port next receives. */
struct arrival {
    const uint8_t *data;
    size_t len;
    struct addr from;
    uint32_t to;      /* The local address, in host order; 0 without PORT_ADDRESSES. */
    uint64_t unix_ns; /* When the kernel took it in; 0 without PORT_STAMPS. */
};

enum port_option { PORT_ADDRESSES = 1 << 0, PORT_STAMPS = 1 << 1 };

struct port;

/* Where datagrams leave from and go to. */
struct path {
    struct port *port;
    uint32_t source; /* In host order; 0 for the socket's own address. */
    struct addr to;
};

/* With a device, which may be NULL, it sends ready-made frames there (frames.h). */
struct port *port_new(const struct addr *local, const char *device, unsigned options,
                      struct error *err);
void port_free(struct port *port);

/* Returns once there is something to receive, or the steady clock reaches the deadline. */
void port_wait(struct port *port, uint64_t deadline_ns);
/* Returns how many came. Blocks for the first one if asked to. */
size_t port_receive(struct port *port, bool block, struct arrival out[PORT_BATCH]);

/* Room for a datagram, which is queued by the next call here or to port_flush(), unless empty. */
struct writer *port_draft(const struct path *path);
/* What the kernel refuses is skipped, and so shows as loss. */
void port_flush(struct port *port);
uint64_t port_bytes_sent(const struct port *port);
uint64_t port_datagrams_sent(const struct port *port);
