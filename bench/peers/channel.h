/* One end of a DDNet connection. It never resends: a trial that loses packets does not count. */
#pragma once

#include "games/ddnet/wire/packet.h"

struct channel {
    uint32_t token;
    uint16_t sequence; /* Of the last vital chunk sent. */
    uint16_t ack;      /* Of the last one taken. */
};

/* A packet being put together. Points into itself, so it is not to be copied. */
struct parcel {
    struct channel *channel;
    struct writer payload;
    struct writer body; /* Of the latest message. */
    bool vital;
    uint8_t chunk_count;
    uint8_t payload_bytes[DDNET_PAYLOAD_READ_MAX];
    uint8_t body_bytes[DDNET_BODY_MAX];
};

/* Whether the chunk is new: not vital, or the next in sequence. */
bool channel_take(struct channel *channel, const struct ddnet_chunk *chunk);

void parcel_init(struct parcel *parcel, struct channel *channel);
/* Begins a message. Its fields go to what is returned, until the next call. */
struct writer *parcel_add(struct parcel *parcel, unsigned kind, bool vital);
/* Writes the datagram, compressed if that is shorter; or nothing, if it has no message. */
void parcel_finish(struct parcel *parcel, struct writer *out);

void write_ints(struct writer *w, const int32_t *values, size_t count);
#define WRITE_INTS(w, ...)                                                                         \
    write_ints(w, (const int32_t[]){ __VA_ARGS__ }, ARRAY_LEN(((const int32_t[]){ __VA_ARGS__ })))
void write_string(struct writer *w, const char *text);
/* CONNECT or CONNECTACCEPT. */
void write_handshake(struct writer *w, enum ddnet_control control, uint32_t token);
