#include "netem/link.h"

#include "base/saved.h"
#include "netem/draw.h"
#include "netem/trace.h"

#include <stdlib.h>
#include <string.h>

/* A backlog this long counts as a full queue, which also keeps the clock from overflowing. */
#define BACKLOG_MAX_NS (NS_PER_S * 3600 * 24 * 7)
/* How long a mended link still waits for what the old one holds, to keep the order. */
#define HANDOVER_MAX_NS NS_PER_S

/* How far the link's capacity is spoken for. */
struct wire {
    uint64_t free_ns;
    struct trace_cursor cursor;
};

struct link {
    struct link_spec *spec;
    const struct link_params *params;
    struct link_budget *budget;
    uint64_t seed;
    uint64_t born_ns;
    uint64_t last_due_ns; /* A link that keeps order lets nothing out before this. */
    uint64_t chosen;      /* Datagrams that the filter has taken, under this spec. */
    struct wire wire;
    struct loss_memo loss;
    struct packet_queue queue;
};

struct link *link_new(struct link_spec *spec, uint64_t seed, uint64_t born_ns,
                      struct link_budget *budget)
{
    struct link *link = malloc(sizeof *link);

    if (link)
        *link = (struct link){
            .spec = link_spec_ref(spec),
            .params = link_spec_params(spec),
            .budget = budget,
            .seed = seed,
            .born_ns = born_ns,
        };
    return link;
}

void link_free(struct link *link)
{
    if (!link)
        return;
    while (link->queue.count)
        free(link_take(link, NEVER));
    link_spec_unref(link->spec);
    free(link);
}

void link_set(struct link *link, struct link_spec *spec, uint64_t now_ns)
{
    const struct link_params *params = link_spec_params(spec);
    struct link_spec *old = link->spec;

    if (!link_params_same_capacity(link->params, params))
        link->wire = (struct wire){ 0 };
    if (!link_params_same_timing(link->params, params) &&
        link->last_due_ns > now_ns + HANDOVER_MAX_NS)
        link->last_due_ns = 0;
    link->loss = (struct loss_memo){ 0 };
    link->chosen = 0;
    link->params = params;
    link->spec = link_spec_ref(spec);
    link_spec_unref(old);
}

struct link_spec *link_spec_of(const struct link *link)
{
    return link->spec;
}

/* Bookkeeping counts too, or empty datagrams would be free. */
static size_t packet_size(size_t len)
{
    return sizeof(struct packet) + len;
}

static void budget_return(struct link_budget *budget, size_t size)
{
    atomic_fetch_sub_explicit(&budget->held, size, memory_order_relaxed);
}

static struct packet *packet_new(struct link_budget *budget, size_t len)
{
    size_t size = packet_size(len);
    size_t held = atomic_fetch_add_explicit(&budget->held, size, memory_order_relaxed);
    struct packet *packet = held + size <= budget->max ? malloc(size) : NULL;

    if (!packet)
        budget_return(budget, size);
    return packet;
}

/* Gives a packet its turn on the wire. Returns when its last bit has left. */
static uint64_t wire_send(struct wire *wire, const struct link_params *params, size_t len,
                          uint64_t born_ns, uint64_t now_ns)
{
    len += params->overhead;
    if (params->trace)
        return born_ns + trace_send(params->trace, &wire->cursor, len, now_ns - born_ns);
    if (!params->rate_bps)
        return now_ns;
    wire->free_ns = MAX(wire->free_ns, now_ns) + howmany(len * 8 * NS_PER_S, params->rate_bps);
    return wire->free_ns;
}

/* One packet's way through the link. */
struct passage {
    const struct link_params *params;
    const struct link_datagram *datagram;
    uint64_t now_ns;
    bool copy;
    bool corrupted;
    bool reordered;
};

static uint64_t add_delay(struct link *link, const struct passage *passage, uint64_t sent_ns)
{
    const struct link_params *params = passage->params;
    uint64_t due_ns;

    if (passage->reordered)
        return sent_ns;
    due_ns = sent_ns + draw_delay_ns(link->seed, passage->datagram->number,
                                     passage->copy ? DRAW_COPY_JITTER : DRAW_JITTER, params);
    if (params->keep_order || !params->jitter_ns)
        due_ns = MAX(due_ns, link->last_due_ns);
    link->last_due_ns = MAX(due_ns, link->last_due_ns);
    return due_ns;
}

static void flip_bit(struct packet *packet, uint64_t bits)
{
    uint64_t bit = bits % (packet->len * 8);

    packet->data[bit / 8] ^= (uint8_t)(1U << bit % 8);
}

static enum link_fate enqueue(struct link *link, const struct passage *passage, uint64_t *due_ns)
{
    const struct link_params *params = passage->params;
    const struct link_datagram *datagram = passage->datagram;
    uint64_t now_ns = passage->now_ns;
    struct wire wire = link->wire;
    struct packet *packet;
    uint64_t sent_ns;

    /* A link that makes nothing wait has no queue to fill, however large the caller's batches. */
    if (link->queue.count >= params->limit && link_params_hold(params))
        return LINK_QUEUE_FULL;
    sent_ns = wire_send(&wire, params, datagram->len, MIN(link->born_ns, now_ns), now_ns);
    if (sent_ns - now_ns > BACKLOG_MAX_NS)
        return LINK_QUEUE_FULL;
    packet = packet_new(link->budget, datagram->len);
    if (!packet)
        return LINK_NO_MEMORY;

    link->wire = wire;
    *due_ns = add_delay(link, passage, sent_ns);
    *packet = (struct packet){
        .tag = datagram->tag,
        .offered_ns = now_ns,
        .due_ns = *due_ns,
        .copy = passage->copy,
        .corrupted = passage->corrupted,
        .reordered = passage->reordered,
        .marks = datagram->marks,
        .len = datagram->len,
    };
    if (datagram->len > 0) {
        memcpy(packet->data, datagram->data, datagram->len);
        if (passage->corrupted)
            flip_bit(packet, draw_bits(link->seed, datagram->number, DRAW_CORRUPT_BIT));
    }
    packet_queue_push(&link->queue, packet);
    return LINK_QUEUED;
}

static bool choose(struct link *link, const struct link_datagram *datagram)
{
    const struct filter *filter = &link->params->filter;

    return filter_fits(filter, datagram->data, datagram->len) &&
           (!filter->count || link->chosen++ < filter->count);
}

struct link_outcome link_offer(struct link *link, const struct link_datagram *datagram,
                               uint64_t now_ns)
{
    bool spared = link->params->after_ns && now_ns < link->born_ns + link->params->after_ns;
    const struct link_params *params = spared ? link_spec_params(NULL) : link->params;
    struct passage passage = { .params = params, .datagram = datagram, .now_ns = now_ns };
    uint64_t number = datagram->number;
    struct link_outcome outcome;
    enum link_fate fate;
    uint64_t due_ns;
    bool chosen;

    if (params->mtu && datagram->len > params->mtu)
        return (struct link_outcome){ .fate = LINK_TOO_LARGE };
    chosen = !spared && choose(link, datagram);
    if ((chosen && draw_loss(link->seed, number, params, &link->loss)) ||
        draw_is_listed(params, number))
        return (struct link_outcome){ .fate = LINK_LOST };

    passage.reordered = chosen && draw_chance(link->seed, number, DRAW_REORDER, params->reorder);
    passage.corrupted = chosen && datagram->len > 0 &&
                        draw_chance(link->seed, number, DRAW_CORRUPT, params->corrupt);
    fate = enqueue(link, &passage, &due_ns);
    if (fate != LINK_QUEUED)
        return (struct link_outcome){ .fate = fate };
    outcome = (struct link_outcome){
        .fate = LINK_QUEUED,
        .corrupted = passage.corrupted,
        .reordered = passage.reordered,
        .delay_ns = due_ns - now_ns,
    };

    if (chosen && draw_chance(link->seed, number, DRAW_DUP, params->dup)) {
        passage.copy = true;
        passage.reordered = false;
        outcome.duplicated = enqueue(link, &passage, &due_ns) == LINK_QUEUED;
    }
    return outcome;
}

struct packet *link_take(struct link *link, uint64_t now_ns)
{
    struct packet *packet = packet_queue_peek(&link->queue);

    if (!packet || packet->due_ns > now_ns)
        return NULL;
    budget_return(link->budget, packet_size(packet->len));
    return packet_queue_pop(&link->queue);
}

uint64_t link_deadline(const struct link *link)
{
    const struct packet *packet = packet_queue_peek(&link->queue);

    return packet ? packet->due_ns : NEVER;
}

size_t link_queued(const struct link *link)
{
    return link->queue.count;
}

static void keep_packet(struct packet *packet, struct saved *saved)
{
    SAVED_UNSIGNED(saved, 2, packet->tag);
    SAVED_UP_TO(saved, 3, packet->offered_ns, INT64_MAX);
    SAVED_UP_TO(saved, 4, packet->due_ns, INT64_MAX);
    SAVED_BOOL(saved, 5, packet->copy);
    SAVED_BOOL(saved, 6, packet->corrupted);
    SAVED_BOOL(saved, 7, packet->reordered);
    SAVED_UNSIGNED(saved, 8, packet->marks.tos);
    SAVED_UNSIGNED(saved, 9, packet->marks.ttl);
}

static void save_queue(struct link *link, uint32_t number, struct saved *saved)
{
    struct packet_queue in_order = { 0 };

    for (struct packet *packet; (packet = packet_queue_pop(&link->queue));) {
        packet_queue_push(&in_order, packet);
        if (!saved_enter(saved, number, true))
            continue;
        saved_bytes(saved, 1, packet->data, packet->len);
        keep_packet(packet, saved);
        saved_leave(saved);
    }
    link->queue = in_order;
}

static void restore_packet(struct link *link, struct saved *saved)
{
    struct reader bytes = reader_of("", 0);
    struct packet *packet;

    saved_view(saved, 1, &bytes, UINT16_MAX);
    packet = malloc(packet_size(bytes.len));
    if (!packet) {
        saved_fail_no_memory(saved);
        return;
    }
    *packet = (struct packet){ .len = bytes.len };
    memcpy(packet->data, bytes.data, bytes.len);
    keep_packet(packet, saved);
    link->budget->held += packet_size(packet->len);
    packet_queue_push(&link->queue, packet);
}

void link_keep(struct link *link, struct saved *saved)
{
    uint64_t trace_bps = link->params->trace ? trace_mean_bps(link->params->trace) : 0;

    SAVED_UNSIGNED(saved, 1, link->seed);
    SAVED_UP_TO(saved, 2, link->last_due_ns, INT64_MAX);
    SAVED_UNSIGNED(saved, 3, link->chosen);
    SAVED_UNSIGNED(saved, 4, link->loss.number);
    SAVED_BOOL(saved, 5, link->loss.lost);
    SAVED_UNSIGNED(saved, 6, link->wire.free_ns);
    SAVED_UNSIGNED(saved, 7, link->wire.cursor.chance);
    SAVED_UP_TO(saved, 8, link->wire.cursor.used_bytes, TRACE_CHANCE_BYTES);
    /* The trace's file may have changed since. */
    if (saved_unsigned(saved, 9, trace_bps, UINT64_MAX) != trace_bps)
        link->wire = (struct wire){ 0 };
    if (!saved->restoring)
        save_queue(link, 10, saved);
    for (; saved_enter(saved, 10, false); saved_leave(saved))
        restore_packet(link, saved);
}
