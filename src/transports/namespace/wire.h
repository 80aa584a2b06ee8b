/* A packet socket in the twin: it reads what the program sends, and writes what it receives. */
#pragma once

#include "io/frame.h"

struct wire {
    int fd;
    uint8_t *ring;
    unsigned next;
};

/* The frame lasts for the call. `interface` is the one that it would have left by. The time is the
 * calendar's. */
typedef void wire_visit(void *arg, const struct frame *frame, unsigned interface, uint64_t sent_ns);

/* Takes `fd`. On failure errno is kept, and wire_close() follows. */
bool wire_open(struct wire *wire, int fd, uint32_t mark, struct error *err);
void wire_close(struct wire *wire);

/* Visits up to `most` datagrams. `spare` has INBOX_SLOT_BYTES, for the large ones. */
void wire_read(struct wire *wire, unsigned most, uint8_t *spare, wire_visit *visit, void *arg);
/* How many packets found the ring full since the last call. */
uint32_t wire_take_overflow(const struct wire *wire);

/* Both set errno on failure. */
bool wire_write(const struct wire *wire, const struct frame *frame, unsigned interface);
bool wire_write_error(const struct wire *wire, const struct frame *frame, const struct ip *sender,
                      uint8_t type, uint8_t code);

/* What the ring holds. */
enum { WIRE_SLOTS = 16384 };
