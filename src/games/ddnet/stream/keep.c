#include "games/ddnet/stream/keep.h"

#define COUNTER_MAX (UINT64_C(1) << 56)

/* A drop that lies further behind the oldest unacknowledged chunk has no room in the record. */
enum { DROPS_BYTES = 32, DROPS_BITS = 8 * DROPS_BYTES };

void ddnet_backlog_keep(struct ddnet_backlog *backlog, struct saved *saved, uint32_t number,
                        size_t max_len)
{
    struct reader body;

    if (saved->restoring) {
        while (saved_view(saved, number, &body, max_len))
            if (!ddnet_backlog_add(backlog, body.data, body.len))
                saved_fail(saved, "no room for a DDNet backlog");
        return;
    }
    for (const struct ddnet_waiting *each = backlog->first; each; each = each->next) {
        body = reader_of(each->body, each->len);
        saved_view(saved, number, &body, max_len);
    }
}

/* Fields 1 to 5. Between two events, all that was issued has been sent. */
static void keep_counters(struct ddnet_stream *stream, struct saved *saved)
{
    SAVED_UP_TO(saved, 1, stream->taken, COUNTER_MAX);
    SAVED_UP_TO(saved, 2, stream->issued, COUNTER_MAX);
    SAVED_UP_TO(saved, 3, stream->acked, COUNTER_MAX);
    SAVED_UP_TO(saved, 4, stream->pinned, stream->taken + DDNET_SEQUENCES);
    SAVED_BOOL(saved, 5, stream->shifted);
    stream->sent = stream->issued;
}

static bool adds_up(const struct ddnet_stream *stream)
{
    uint64_t least = stream->taken - MIN(stream->taken, DDNET_WINDOW_MAX);

    for (size_t i = 0; i < stream->slot_count; i++) {
        if (stream->slots[i].settled < least)
            return false;
        least = stream->slots[i].settled + (stream->slots[i].kind != DDNET_SLOT_OWN);
    }
    if (least > stream->taken || stream->slot_count > stream->issued ||
        stream->acked < stream->issued - stream->slot_count)
        return false;
    if (stream->shifted)
        return stream->acked <= stream->issued;
    return stream->issued == stream->taken && stream->acked <= MAX(stream->issued, stream->pinned);
}

static void check(const struct ddnet_stream *stream, struct saved *saved)
{
    if (saved->restoring && !adds_up(stream))
        saved_fail(saved, "the numbers of a DDNet stream do not add up");
}

static void put_back(struct ddnet_stream *stream, struct saved *saved, struct ddnet_slot slot,
                     const uint8_t *body)
{
    if (!ddnet_stream_put_back(stream, slot, body))
        saved_fail(saved, "no room for the chunks of a DDNet stream");
}

static void keep_slot(struct ddnet_stream *stream, struct saved *saved, size_t index)
{
    struct ddnet_slot slot = saved->restoring ? (struct ddnet_slot){ 0 } : stream->slots[index];
    struct reader body =
        saved->restoring ? reader_of("", 0) : reader_of(stream->bodies + slot.offset, slot.len);

    SAVED_UP_TO(saved, 1, slot.settled, COUNTER_MAX);
    SAVED_UP_TO(saved, 2, slot.kind, DDNET_SLOT_LOST);
    saved_view(saved, 3, &body, DDNET_BODY_READ_MAX);
    slot.len = (uint16_t)body.len;
    if (saved->restoring)
        put_back(stream, saved, slot, body.data);
}

/* Goes on to the next copy that lies ahead, or to the next that was saved. */
static bool keep_copy(struct ddnet_stream *stream, struct saved *saved, uint32_t number,
                      uint64_t *ahead)
{
    struct ddnet_chunk copy = { (const uint8_t *)"" };
    struct reader body;
    bool found = false;

    while (!saved->restoring && stream->out_of_order.count && !found &&
           ++*ahead <= DDNET_SEQUENCES / 2)
        found = ddnet_out_of_order_find(&stream->out_of_order, stream->taken + *ahead, &copy);
    if (!saved_enter(saved, number, found))
        return false;
    body = reader_of(copy.body, copy.len);
    SAVED_UP_TO(saved, 1, *ahead, DDNET_SEQUENCES / 2);
    if (saved_view(saved, 2, &body, DDNET_BODY_READ_MAX) && saved->restoring)
        ddnet_out_of_order_add(&stream->out_of_order, stream->taken + *ahead,
                               &(struct ddnet_chunk){ body.data, (uint16_t)body.len });
    saved_leave(saved);
    return true;
}

void ddnet_stream_keep(struct ddnet_stream *stream, struct saved *saved)
{
    uint64_t ahead = 0;

    keep_counters(stream, saved);
    SAVED_BOOL(saved, 6, stream->misses_chunks);
    SAVED_UNSIGNED(saved, 7, stream->resend_at_ns);
    SAVED_UNSIGNED(saved, 8, stream->resent_ns);
    SAVED_UP_TO(saved, 9, stream->backoff, DDNET_BACKOFF_MAX);
    for (size_t i = 0; saved_enter(saved, 10, i < stream->slot_count); i++) {
        keep_slot(stream, saved, i);
        saved_leave(saved);
    }
    while (keep_copy(stream, saved, 11, &ahead))
        continue;
    ddnet_backlog_keep(&stream->backlog, saved, 12, DDNET_BODY_READ_MAX);
    check(stream, saved);
}

/* Sets a bit for each unsettled original that has no slot, and *len to the bytes that hold any. */
static bool find_drops(const struct ddnet_stream *stream, uint8_t drops[DROPS_BYTES], size_t *len)
{
    uint64_t first = ddnet_stream_settled(stream);
    size_t next = 0;

    for (uint64_t place = 0; first + place < stream->taken; place++) {
        if (next < stream->slot_count && stream->slots[next].settled == first + place) {
            next++;
            continue;
        }
        if (place >= DROPS_BITS)
            return false;
        drops[place / 8] |= (uint8_t)(1U << place % 8);
        *len = place / 8 + 1;
    }
    return true;
}

bool ddnet_stream_survives_crash(const struct ddnet_stream *stream)
{
    for (size_t i = 0; i < stream->slot_count; i++)
        if (stream->slots[i].kind == DDNET_SLOT_OWN ||
            stream->slots[i].kind == DDNET_SLOT_REWRITTEN)
            return false;
    return !stream->backlog.first &&
           find_drops(stream, (uint8_t[DROPS_BYTES]){ 0 }, &(size_t){ 0 });
}

static void lose_all_but(struct ddnet_stream *stream, struct saved *saved, uint64_t unsettled,
                         struct reader drops)
{
    uint8_t byte = 0;

    for (uint64_t place = 0; place < unsettled && !saved->failed; place++) {
        struct ddnet_slot slot = { stream->taken - unsettled + place, .kind = DDNET_SLOT_LOST };

        if (place % 8 == 0 && !reader_u8(&drops, &byte))
            byte = 0;
        if (!(byte >> place % 8 & 1))
            put_back(stream, saved, slot, (const uint8_t *)"");
    }
}

void ddnet_stream_keep_for_crash(struct ddnet_stream *stream, struct saved *saved)
{
    uint64_t settled = ddnet_stream_settled(stream);
    struct ddnet_stream ack_alone = { settled, settled, settled, settled };
    uint8_t bits[DROPS_BYTES] = { 0 };
    struct reader drops = reader_of(bits, 0);
    uint64_t unsettled;

    if (!saved->restoring && !ddnet_stream_survives_crash(stream))
        stream = &ack_alone;
    find_drops(stream, bits, &drops.len);
    keep_counters(stream, saved);
    unsettled =
        saved_unsigned(saved, 6, stream->taken - settled, MIN(stream->taken, DDNET_WINDOW_MAX));
    if (saved_view(saved, 7, &drops, DROPS_BYTES) && saved->restoring)
        lose_all_but(stream, saved, unsettled, drops);
    check(stream, saved);
}
