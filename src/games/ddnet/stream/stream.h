/*
 * The vital chunks of one direction, from a sender through midlane to a receiver.
 *
 * Originals are taken strictly in order, and each is issued once, perhaps rewritten, or dropped;
 * midlane's own are issued between them. What was issued is kept until the receiver acknowledges
 * it, so a chunk that comes again leaves as it did the first time. Until a chunk is dropped or
 * added, both sides use the same numbers and do their own resending. From then on the stream is
 * shifted: numbers and acks are translated, and the resending is ours.
 *
 * Counters are wide, and are reduced to ten bits only on the wire. Start it zeroed.
 */
#pragma once

#include "games/ddnet/stream/backlog.h"
#include "games/ddnet/stream/out_of_order.h"
#include "games/ddnet/wire/packet.h"

/* All but the first stand for the sender's chunk settled + 1. The values are saved. */
enum ddnet_slot_kind {
    DDNET_SLOT_OWN,
    DDNET_SLOT_ORIGINAL,
    DDNET_SLOT_REWRITTEN,
    DDNET_SLOT_LOST, /* An original whose body went with a crash. Only the sender has it. */
};

struct ddnet_slot {
    uint64_t settled; /* The ack that the sender may have while this slot is the oldest. */
    uint32_t offset;
    uint16_t len;
    uint8_t kind;
};

enum {
    /* A sender may burst past its own resend buffer, and could not repeat what we had refused. */
    DDNET_WINDOW_MAX = 960,
    DDNET_BACKOFF_MAX = 3,
};

struct ddnet_stream {
    uint64_t taken;
    uint64_t issued;
    uint64_t sent; /* Those issued after this one are still to be put in a packet. */
    uint64_t acked;
    /* The highest that passed ahead of its turn. The receiver may take it, so it cannot shift. */
    uint64_t pinned;
    struct ddnet_out_of_order out_of_order;
    bool shifted;
    bool misses_chunks; /* The sender is to be asked to resend. */

    struct ddnet_slot *slots; /* The last slot_count that were issued. */
    size_t slot_count;
    size_t slot_capacity;
    uint8_t *bodies;
    size_t bodies_len;
    size_t bodies_capacity;
    struct ddnet_backlog backlog;

    uint64_t resend_at_ns;
    uint64_t resent_ns;
    unsigned backoff;
};

enum ddnet_turn {
    DDNET_TURN_NEXT,
    DDNET_TURN_REPEATED, /* Taken before, and the sender has no ack for it yet. */
    DDNET_TURN_PAST,
    DDNET_TURN_AHEAD,
};

/* Frees all, and leaves it as new. */
void ddnet_stream_reset(struct ddnet_stream *stream);

enum ddnet_turn ddnet_stream_turn(const struct ddnet_stream *stream, uint16_t sequence);
/* Makes room for one more chunk. False if the window is full or memory is short. */
bool ddnet_stream_reserve(struct ddnet_stream *stream);
/*
 * Both take the next original, after ddnet_stream_reserve(). A dropped one that cannot give up its
 * number is issued empty, which peers ignore.
 */
void ddnet_stream_pass(struct ddnet_stream *stream, const uint8_t *body, size_t len, bool rewritten,
                       uint64_t now_ns);
void ddnet_stream_drop(struct ddnet_stream *stream, uint64_t now_ns);
/* Notes that a chunk of DDNET_TURN_AHEAD went on unchanged. Not for a shifted stream. */
void ddnet_stream_pin(struct ddnet_stream *stream, const struct ddnet_chunk *chunk);
/* Whether the receiver has acknowledged the next original, which therefore will not come again. */
bool ddnet_stream_lags(const struct ddnet_stream *stream);
/* Counts that one as taken, issued and done with. */
void ddnet_stream_catch_up(struct ddnet_stream *stream);
/* Issues as much of the backlog as there is room for. */
void ddnet_stream_inject(struct ddnet_stream *stream, uint64_t now_ns);

/* A chunk that these hand out is valid until the stream next changes. */

/* The oldest chunk that was issued but not yet sent. */
bool ddnet_stream_next_unsent(struct ddnet_stream *stream, struct ddnet_chunk *out);
/*
 * Turns an original of DDNET_TURN_REPEATED into what became of it; a lost one keeps its body. False
 * if it was dropped.
 */
bool ddnet_stream_recall(const struct ddnet_stream *stream, struct ddnet_chunk *chunk);
/*
 * The chunk at this place among those not acknowledged, oldest first. False for a lost one, for
 * which the sender is then asked.
 */
bool ddnet_stream_resend(struct ddnet_stream *stream, size_t index, struct ddnet_chunk *out);

/* Whether the receiver could have said this since the stream began. */
bool ddnet_stream_ack_is_possible(const struct ddnet_stream *stream, uint16_t ack);
/* Takes in a header from the receiver. */
void ddnet_stream_acknowledge(struct ddnet_stream *stream, const struct ddnet_header *header,
                              uint64_t now_ns);
/* Turns that header into the one that the sender should get. */
void ddnet_stream_translate(struct ddnet_stream *stream, struct ddnet_header *header);
/* Whether a header with the receiver's last ack, and no request, would only be translated. */
bool ddnet_stream_repeats_ack(const struct ddnet_stream *stream, uint16_t *ack,
                              uint16_t *translated);
/* How many originals the sender may know to have arrived. */
uint64_t ddnet_stream_settled(const struct ddnet_stream *stream);
/* The ack for a packet of our own to the sender. */
uint16_t ddnet_stream_ack(const struct ddnet_stream *stream);

/* When what is outstanding is to be sent again; NEVER if that is not our job. */
uint64_t ddnet_stream_deadline(const struct ddnet_stream *stream);
void ddnet_stream_note_resend(struct ddnet_stream *stream, uint64_t now_ns);

/* For restoring: adds a slot and changes no counter. False if it does not fit, or without memory.
 */
bool ddnet_stream_put_back(struct ddnet_stream *stream, struct ddnet_slot slot,
                           const uint8_t *body);
