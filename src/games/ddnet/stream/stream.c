#include "games/ddnet/stream/stream.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define RESEND_AFTER_NS (500 * NS_PER_MS)
/* A receiver with a gap asks in every packet, until the answer to the first request arrives. */
#define RESEND_GAP_NS (100 * NS_PER_MS)

enum {
    HALF_CIRCLE = DDNET_SEQUENCES / 2,
    /* A full window takes no more, and asks for the rest again later. */
    SHIFTED_WINDOW = 448,
    WINDOW_BYTES = 131072,
    /* Buffers that grew beyond this, as in a map download, are given back when they empty. */
    IDLE_BYTES_MAX = 8192,
};

/* How far `to` lies ahead of `from` on the wire's circle. */
static uint64_t distance(uint64_t from, uint64_t to)
{
    return (to - from) % DDNET_SEQUENCES;
}

static uint16_t on_wire(uint64_t number)
{
    return (uint16_t)(number % DDNET_SEQUENCES);
}

uint64_t ddnet_stream_settled(const struct ddnet_stream *stream)
{
    return stream->slot_count ? stream->slots[0].settled : stream->taken;
}

static void free_buffers(struct ddnet_stream *stream)
{
    free(stream->slots);
    free(stream->bodies);
    stream->slots = NULL;
    stream->bodies = NULL;
    stream->slot_capacity = 0;
    stream->bodies_capacity = 0;
}

void ddnet_stream_reset(struct ddnet_stream *stream)
{
    free_buffers(stream);
    ddnet_out_of_order_clear(&stream->out_of_order);
    ddnet_backlog_clear(&stream->backlog);
    *stream = (struct ddnet_stream){ 0 };
}

enum ddnet_turn ddnet_stream_turn(const struct ddnet_stream *stream, uint16_t sequence)
{
    uint64_t behind = distance(sequence, stream->taken);

    if (distance(stream->taken, sequence) == 1)
        return DDNET_TURN_NEXT;
    if (behind < stream->taken - ddnet_stream_settled(stream))
        return DDNET_TURN_REPEATED;
    return behind <= HALF_CIRCLE ? DDNET_TURN_PAST : DDNET_TURN_AHEAD;
}

static bool make_room(struct ddnet_stream *stream, size_t window)
{
    if (stream->slot_count >= window || stream->bodies_len >= WINDOW_BYTES)
        return false;
    if (stream->slot_count == stream->slot_capacity) {
        size_t capacity = MAX(2 * stream->slot_capacity, 16);
        struct ddnet_slot *slots = reallocarray(stream->slots, capacity, sizeof *slots);

        if (!slots)
            return false;
        stream->slots = slots;
        stream->slot_capacity = capacity;
    }
    if (stream->bodies_capacity - stream->bodies_len < DDNET_BODY_READ_MAX) {
        size_t capacity = 2 * MAX(stream->bodies_capacity, DDNET_BODY_READ_MAX + 1);
        uint8_t *bodies = realloc(stream->bodies, capacity);

        if (!bodies)
            return false;
        stream->bodies = bodies;
        stream->bodies_capacity = capacity;
    }
    return true;
}

bool ddnet_stream_reserve(struct ddnet_stream *stream)
{
    /* Drops take no slot, but the sender's window must not lap the circle either. */
    return stream->taken - ddnet_stream_settled(stream) < DDNET_WINDOW_MAX &&
           make_room(stream, stream->shifted ? SHIFTED_WINDOW : DDNET_WINDOW_MAX);
}

static void append(struct ddnet_stream *stream, struct ddnet_slot slot, const uint8_t *body)
{
    assert(stream->slot_count < stream->slot_capacity);
    assert(slot.len <= stream->bodies_capacity - stream->bodies_len);
    slot.offset = (uint32_t)stream->bodies_len;
    stream->slots[stream->slot_count++] = slot;
    memcpy(stream->bodies + stream->bodies_len, body, slot.len);
    stream->bodies_len += slot.len;
}

bool ddnet_stream_put_back(struct ddnet_stream *stream, struct ddnet_slot slot, const uint8_t *body)
{
    if (!make_room(stream, DDNET_WINDOW_MAX))
        return false;
    append(stream, slot, body);
    return true;
}

static void issue(struct ddnet_stream *stream, const uint8_t *body, size_t len,
                  enum ddnet_slot_kind kind, uint64_t now_ns)
{
    if (stream->slot_count == 0)
        stream->resend_at_ns = now_ns + RESEND_AFTER_NS;
    append(stream,
           (struct ddnet_slot){ stream->taken, .len = (uint16_t)len, .kind = (uint8_t)kind }, body);
    stream->issued++;
}

static void advance(struct ddnet_stream *stream)
{
    ddnet_out_of_order_forget(&stream->out_of_order, ++stream->taken);
}

void ddnet_stream_pass(struct ddnet_stream *stream, const uint8_t *body, size_t len, bool rewritten,
                       uint64_t now_ns)
{
    issue(stream, body, len, rewritten ? DDNET_SLOT_REWRITTEN : DDNET_SLOT_ORIGINAL, now_ns);
    advance(stream);
}

static bool can_shift(const struct ddnet_stream *stream)
{
    return stream->pinned <= stream->taken;
}

void ddnet_stream_drop(struct ddnet_stream *stream, uint64_t now_ns)
{
    if (can_shift(stream))
        stream->shifted = true;
    else
        issue(stream, (const uint8_t *)"", 0, DDNET_SLOT_REWRITTEN, now_ns);
    advance(stream);
}

void ddnet_stream_pin(struct ddnet_stream *stream, const struct ddnet_chunk *chunk)
{
    uint64_t number = stream->taken + distance(stream->taken, chunk->sequence);

    assert(!stream->shifted);
    stream->pinned = MAX(stream->pinned, number);
    ddnet_out_of_order_add(&stream->out_of_order, number, chunk);
}

bool ddnet_stream_lags(const struct ddnet_stream *stream)
{
    return stream->acked > stream->issued;
}

void ddnet_stream_catch_up(struct ddnet_stream *stream)
{
    assert(ddnet_stream_lags(stream) && stream->slot_count == 0);
    stream->sent = ++stream->issued;
    advance(stream);
}

void ddnet_stream_inject(struct ddnet_stream *stream, uint64_t now_ns)
{
    while (stream->backlog.first && can_shift(stream) && make_room(stream, SHIFTED_WINDOW)) {
        stream->shifted = true;
        issue(stream, stream->backlog.first->body, stream->backlog.first->len, DDNET_SLOT_OWN,
              now_ns);
        ddnet_backlog_remove_first(&stream->backlog);
    }
}

static struct ddnet_chunk outstanding(const struct ddnet_stream *stream, size_t index)
{
    assert(index < stream->slot_count);
    return (struct ddnet_chunk){
        .body = stream->bodies + stream->slots[index].offset,
        .len = stream->slots[index].len,
        .sequence = on_wire(stream->issued - stream->slot_count + index + 1),
        .vital = true,
        .resent = true,
    };
}

bool ddnet_stream_resend(struct ddnet_stream *stream, size_t index, struct ddnet_chunk *out)
{
    bool is_lost = stream->slots[index].kind == DDNET_SLOT_LOST;

    *out = outstanding(stream, index);
    stream->misses_chunks |= is_lost;
    return !is_lost;
}

bool ddnet_stream_next_unsent(struct ddnet_stream *stream, struct ddnet_chunk *out)
{
    if (stream->sent == stream->issued)
        return false;
    *out = outstanding(stream, stream->slot_count - (stream->issued - stream->sent));
    out->resent = false;
    stream->sent++;
    return true;
}

bool ddnet_stream_recall(const struct ddnet_stream *stream, struct ddnet_chunk *chunk)
{
    uint64_t number = stream->taken - distance(chunk->sequence, stream->taken);
    size_t low = 0;
    size_t high = stream->slot_count;

    /* Its slot, if it has one, is the last that was issued before it counted as taken. */
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (stream->slots[middle].settled < number)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || stream->slots[low - 1].kind == DDNET_SLOT_OWN ||
        stream->slots[low - 1].settled + 1 != number)
        return false;
    if (stream->slots[low - 1].kind == DDNET_SLOT_LOST)
        chunk->sequence = outstanding(stream, low - 1).sequence;
    else
        *chunk = outstanding(stream, low - 1);
    return true;
}

static void release(struct ddnet_stream *stream, size_t count)
{
    size_t bytes = count < stream->slot_count ? stream->slots[count].offset : stream->bodies_len;

    stream->slot_count -= count;
    stream->bodies_len -= bytes;
    memmove(stream->slots, stream->slots + count, stream->slot_count * sizeof *stream->slots);
    memmove(stream->bodies, stream->bodies + bytes, stream->bodies_len);
    for (size_t i = 0; i < stream->slot_count; i++)
        stream->slots[i].offset -= (uint32_t)bytes;
    if (stream->slot_count == 0 && stream->bodies_capacity > IDLE_BYTES_MAX)
        free_buffers(stream);
}

static bool is_current(const struct ddnet_stream *stream, uint16_t ack)
{
    uint64_t highest = stream->shifted ? stream->sent : MAX(stream->sent, stream->pinned);

    return distance(stream->acked, ack) <= highest - stream->acked;
}

bool ddnet_stream_ack_is_possible(const struct ddnet_stream *stream, uint16_t ack)
{
    return is_current(stream, ack) || distance(ack, stream->acked) <= stream->acked;
}

void ddnet_stream_acknowledge(struct ddnet_stream *stream, const struct ddnet_header *header,
                              uint64_t now_ns)
{
    uint64_t released = stream->issued - stream->slot_count;

    if (is_current(stream, header->ack))
        stream->acked += distance(stream->acked, header->ack);
    if (MIN(stream->acked, stream->sent) > released) {
        release(stream, MIN(stream->acked, stream->sent) - released);
        stream->backoff = 0;
        stream->resend_at_ns = now_ns + RESEND_AFTER_NS;
    }
    if (stream->shifted && header->resend)
        stream->resend_at_ns = MIN(stream->resend_at_ns, stream->resent_ns + RESEND_GAP_NS);
}

void ddnet_stream_translate(struct ddnet_stream *stream, struct ddnet_header *header)
{
    /* A stream that still lags has the sender repeat what the receiver claims to have. */
    if (stream->shifted || ddnet_stream_lags(stream)) {
        header->resend = !stream->shifted;
        header->ack = ddnet_stream_ack(stream);
    }
    header->resend |= stream->misses_chunks;
    stream->misses_chunks = false;
}

bool ddnet_stream_repeats_ack(const struct ddnet_stream *stream, uint16_t *ack,
                              uint16_t *translated)
{
    *ack = on_wire(stream->acked);
    *translated = stream->shifted ? ddnet_stream_ack(stream) : *ack;
    return !stream->misses_chunks && !ddnet_stream_lags(stream);
}

uint16_t ddnet_stream_ack(const struct ddnet_stream *stream)
{
    return on_wire(ddnet_stream_settled(stream));
}

uint64_t ddnet_stream_deadline(const struct ddnet_stream *stream)
{
    return stream->shifted && stream->slot_count > 0 ? stream->resend_at_ns : NEVER;
}

void ddnet_stream_note_resend(struct ddnet_stream *stream, uint64_t now_ns)
{
    stream->resent_ns = now_ns;
    stream->resend_at_ns = now_ns + (RESEND_AFTER_NS << stream->backoff);
    stream->backoff = MIN(stream->backoff + 1, DDNET_BACKOFF_MAX);
}
