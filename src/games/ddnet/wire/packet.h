/* Datagrams: telling them from others, taking them apart and putting them together. */
#pragma once

#include "games/ddnet/wire/message.h"

enum {
    DDNET_HEADER_BYTES = 3, /* Without the token that follows in 0.7. */
    DDNET_TOKEN_BYTES = 4,
    DDNET_DATAGRAM_MAX = 1400,
    DDNET_PAYLOAD_READ_MAX = DDNET_DATAGRAM_MAX - DDNET_HEADER_BYTES,
    DDNET_CHUNKS_MAX = 255,
    DDNET_SEQUENCES = 1024,
    DDNET_REASON_MAX = 255,
    DDNET_CONTROL_MAX = DDNET_HEADER_BYTES + 1 + DDNET_REASON_MAX + 1 + DDNET_TOKEN_BYTES,
    DDNET_CONNLESS_TAG_BYTES = 4,
    DDNET_SIXUP_REQUEST_BYTES = 520,
};

/* In a datagram's first byte. */
enum { DDNET_FLAG_CONNLESS = 0x20, DDNET_SIXUP_CONNLESS = DDNET_FLAG_CONNLESS | 1 };

/* What a datagram is, where that shows without knowing its connection. */
enum ddnet_shape {
    DDNET_SHAPE_OTHER,    /* Within a connection, or another game's. */
    DDNET_SHAPE_CONNLESS, /* The server browser's and the master's. */
    DDNET_SHAPE_CONNECT,
    DDNET_SHAPE_CONNECTACCEPT,
    DDNET_SHAPE_TOKENLESS_CONNECT,
    DDNET_SHAPE_TOKENLESS_CONNECTACCEPT,
    DDNET_SHAPE_SIXUP_REQUEST, /* 0.7: asks for a token, or connects with one. */
    DDNET_SHAPE_SIXUP_ANSWER,
    DDNET_SHAPE_SIXUP_CONNLESS,
};

enum ddnet_control {
    DDNET_KEEPALIVE,
    DDNET_CONNECT,
    DDNET_CONNECTACCEPT,
    DDNET_ACCEPT,
    DDNET_CLOSE,
};

/* 0.7 has one more, which belongs to no connection. */
enum { DDNET_SIXUP_TOKEN = 5 };

struct ddnet_header {
    bool compressed;
    bool resend; /* Asks the other side to send again all that is not acknowledged. */
    bool control;
    uint16_t ack;
    uint8_t chunk_count;
};

struct ddnet_chunk {
    const uint8_t *body;
    uint16_t len;
    uint16_t sequence; /* If vital. */
    bool vital;
    bool resent;
};

/* Points into the datagram and into itself, so it is not to be copied. */
struct ddnet_packet {
    struct ddnet_header header;
    uint32_t token;             /* The four bytes in its place, whatever they are. */
    uint8_t control;            /* An enum ddnet_control, if header.control is set. */
    struct reader control_data; /* What lies between that and the token. */
    size_t chunk_count;         /* How many could be read. */
    struct ddnet_chunk chunks[DDNET_CHUNKS_MAX];
    uint8_t decompressed[DDNET_PAYLOAD_READ_MAX];
};

enum ddnet_reading {
    DDNET_UNREADABLE,
    /* It has a token and a peer would take the chunks listed, but the rest does not add up. */
    DDNET_PARTLY_READ,
    DDNET_READ,
};

enum ddnet_shape ddnet_shape_of(const uint8_t *data, size_t len);

/* Whether any server could take it for an ACCEPT with this token, however it is padded or flagged.
 */
bool ddnet_could_accept(const uint8_t *data, size_t len, uint32_t token);
/* Both read it as 0.7: the receiver's token, and whether only an open connection sends the like. */
bool ddnet_sixup_token_read(const uint8_t *data, size_t len, uint32_t *token);
bool ddnet_sixup_is_traffic(const uint8_t *data, size_t len);
/*
 * Whether a 0.7 request is a CONNECT, or an answer its ACCEPT, and not the exchange of tokens with
 * which a query begins too. Then it sets those of the connection's tokens that the datagram names.
 */
bool ddnet_sixup_opening_read(const uint8_t *data, size_t len, enum direction direction,
                              uint32_t tokens[DIRECTIONS]);

/* False if the datagram cannot be one within a connection. */
bool ddnet_header_read(const struct ddnet_wire *wire, struct ddnet_header *header,
                       const uint8_t *data, size_t len);
/* Whether it is this control message, with or without a token. */
bool ddnet_is_control(const struct ddnet_wire *wire, const uint8_t *data, size_t len,
                      enum ddnet_control control);
void ddnet_header_write(const struct ddnet_wire *wire, const struct ddnet_header *header,
                        uint8_t out[DDNET_HEADER_BYTES]);

/* One dialect's data can pass for the other's, so know the connection first. */
enum ddnet_reading ddnet_packet_read(const struct ddnet_wire *wire, struct ddnet_packet *packet,
                                     const uint8_t *data, size_t len);
/*
 * Whether it holds only chunks that are neither vital nor of a wanted kind. This spares decoding
 * the last chunk, as a rule a snapshot, and so vouches neither for that nor for the token.
 */
bool ddnet_packet_skim(const struct ddnet_wire *wire, const uint8_t *data, size_t len,
                       const bool wanted[DDNET_KINDS_MAX]);

/* A datagram is written as: begin, its chunks or its control byte, seal. */
void ddnet_packet_begin(struct writer *w, const struct ddnet_wire *wire);
void ddnet_packet_seal(struct writer *w, const struct ddnet_wire *wire,
                       const struct ddnet_header *header, uint32_t token);
/* Whether every peer would still take the datagram with this chunk added. */
bool ddnet_chunk_fits(const struct writer *w, const struct ddnet_wire *wire,
                      const struct ddnet_chunk *chunk);
/* How many bytes ddnet_chunk_write() writes. */
size_t ddnet_chunk_size(const struct ddnet_chunk *chunk);
void ddnet_chunk_write(struct writer *w, const struct ddnet_wire *wire,
                       const struct ddnet_chunk *chunk);
/* A whole datagram. `reason` is for DDNET_CLOSE, and may be NULL. */
void ddnet_control_write(struct writer *w, const struct ddnet_wire *wire,
                         enum ddnet_control control, uint16_t ack, const char *reason,
                         uint32_t token);
/* A 0.6 CONNECT or CONNECTACCEPT, of the kind that has a token. */
void ddnet_handshake_write(struct writer *w, enum ddnet_control control, uint32_t token);
/* The 0.7 controls with their sender's token: TOKEN, CONNECT and ACCEPT. A client's is padded. */
void ddnet_sixup_control_write(struct writer *w, enum direction direction, uint8_t type,
                               uint32_t receiver, uint32_t sender);
/* False unless it is such a message, of this type. */
bool ddnet_sixup_control_read(struct reader data, enum direction direction, uint8_t type,
                              uint32_t *receiver, uint32_t *sender);
/* Turns away a request of one of the three connecting shapes, in the dialect that it speaks. */
void ddnet_refusal_write(struct writer *w, const uint8_t *request, size_t len, const char *reason);

static inline bool ddnet_asks_to_connect(enum ddnet_shape shape)
{
    return shape == DDNET_SHAPE_CONNECT || shape == DDNET_SHAPE_TOKENLESS_CONNECT ||
           shape == DDNET_SHAPE_SIXUP_REQUEST;
}
