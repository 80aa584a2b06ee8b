/* One end of a DDNet connection, with the game's own rules for sequences, acks and resends. */
#pragma once

#include "games/ddnet/wire/packet.h"

/* The second token is the client's own, over 0.7. */
enum {
    DDNET_PEER_TOKEN = 0x5e71a0c3,
    DDNET_PEER_CLIENT_TOKEN = 0x61626364,
    DDNET_PEER_WINDOW = 256
};

struct ddnet_body {
    size_t len;
    uint8_t bytes[DDNET_BODY_READ_MAX];
};

/* Start it zeroed, but for the first five. */
struct ddnet_peer {
    void (*transmit)(struct ddnet_peer *peer, const uint8_t *data, size_t len);
    void *arg;
    const struct ddnet_wire *wire;
    uint32_t sends_token;
    uint32_t takes_token;

    bool is_deaf;     /* What is sent to it is lost. */
    bool plays;       /* Its unreliable chunks are only the game going on, and are not `heard`. */
    size_t overtaken; /* Vital chunks that it discarded for their packet's old ack. */
    uint64_t sequence;
    uint64_t acked;
    struct ddnet_body unacked[DDNET_PEER_WINDOW]; /* By sequence. */
    uint64_t oldest_sent_ns;
    uint64_t taken;
    bool misses_chunks;

    uint8_t packet[DDNET_DATAGRAM_MAX];
    size_t payload_len;
    uint8_t chunk_count;

    /* A line for each message received, such as "SV_CHAT 0 -1 hello" or "CLOSE bye". */
    char *heard;
    size_t heard_len;
};

/* A body from a line like those of `heard`. A string ends at a space, unless it is the last. */
struct ddnet_body ddnet_body_in(const struct ddnet_wire *wire, const char *format, ...)
    PRINTF_LIKE(2);
#define ddnet_body_of(...) ddnet_body_in(&ddnet_wire_06, __VA_ARGS__)

/* Frees all, and leaves it ready for a new connection. */
void ddnet_peer_reset(struct ddnet_peer *peer);
bool ddnet_peer_has_room(const struct ddnet_peer *peer);
void ddnet_peer_queue(struct ddnet_peer *peer, struct ddnet_body body, bool vital);
/* Sends what is queued and what is overdue, or else a KEEPALIVE. */
void ddnet_peer_flush(struct ddnet_peer *peer, uint64_t now_ns);
/* Aborts on a datagram that a real peer would reject for its form or its token. */
void ddnet_peer_receive(struct ddnet_peer *peer, const uint8_t *data, size_t len);
/* What was heard since the last call. Valid until the peer next receives. */
const char *ddnet_peer_take_heard(struct ddnet_peer *peer);
