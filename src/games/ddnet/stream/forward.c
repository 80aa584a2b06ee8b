#include "games/ddnet/stream/forward.h"

#include "games/ddnet/hub/hub.h"
#include "games/ddnet/moderation/mute.h"
#include "games/ddnet/stream/dispatch.h"
#include "games/ddnet/stream/inject.h"

#include <string.h>

/* As much as a peer's own resend buffer holds. */
enum { RESEND_BYTES_MAX = 32768 };

/* Packs chunks into as many datagrams as they need. */
struct builder {
    struct protocol_context *ctx;
    const struct ddnet_wire *wire;
    enum direction direction;
    struct ddnet_header header;
    bool replaces; /* The next datagram stands for the one received. */
    bool rewritten;
    struct writer w;
    uint8_t data[DDNET_DATAGRAM_MAX];
};

/* A packet on its way. Nothing is copied while its chunks leave as they came. */
struct passage {
    const struct ddnet_packet *packet;
    size_t unchanged;
    bool rebuilding;
    struct builder builder;
};

static void builder_clear(struct builder *b)
{
    b->w = writer_of(b->data, sizeof b->data);
    ddnet_packet_begin(&b->w, b->wire);
    b->header.chunk_count = 0;
}

static void builder_init(struct builder *b, struct protocol_context *ctx, enum direction direction,
                         uint16_t ack)
{
    b->ctx = ctx;
    b->wire = ddnet_player_of(ctx)->wire;
    b->direction = direction;
    b->header = (struct ddnet_header){ .ack = ack };
    b->replaces = false;
    b->rewritten = false;
    builder_clear(b);
}

static void builder_send(struct builder *b)
{
    struct ddnet_header header = b->header;

    /* New peers reject an empty packet that asks for nothing, but its ack should get through. */
    header.control = header.chunk_count == 0 && !header.resend;
    if (header.control)
        writer_u8(&b->w, DDNET_KEEPALIVE);
    ddnet_packet_seal(&b->w, b->wire, &header, ddnet_player_of(b->ctx)->tokens[b->direction]);
    if (b->replaces)
        protocol_replace(b->ctx, b->data, b->w.len, b->rewritten);
    else
        protocol_send(b->ctx, b->direction, b->data, b->w.len);
    b->replaces = false;
    b->header.resend = false;
    builder_clear(b);
}

static void builder_add(struct builder *b, const struct ddnet_chunk *chunk)
{
    if (b->header.chunk_count == DDNET_CHUNKS_MAX ||
        (b->header.chunk_count > 0 && !ddnet_chunk_fits(&b->w, b->wire, chunk)))
        builder_send(b);
    ddnet_chunk_write(&b->w, b->wire, chunk);
    b->header.chunk_count++;
}

static void begin_rebuilding(struct passage *p, bool rewritten)
{
    p->builder.rewritten |= rewritten;
    for (size_t i = 0; !p->rebuilding && i < p->unchanged; i++)
        builder_add(&p->builder, &p->packet->chunks[i]);
    p->rebuilding = true;
}

/* Puts `out` in the place of `in`. */
static void pass(struct passage *p, const struct ddnet_chunk *in, struct ddnet_chunk out)
{
    bool same_body =
        out.len == in->len && (out.body == in->body || memcmp(out.body, in->body, in->len) == 0);

    if (!p->rebuilding && same_body && out.sequence == in->sequence) {
        p->unchanged++;
        return;
    }
    begin_rebuilding(p, !same_body);
    out.resent = in->resent;
    builder_add(&p->builder, &out);
}

static void issue_waiting(struct protocol_context *ctx, enum direction direction)
{
    struct ddnet_player *player = ddnet_player_of(ctx);

    if (direction == DOWN && player->held_chat.first)
        ddnet_release_chat(player);
    if (player->online && !player->is_cut_off && player->streams[direction].backlog.first)
        ddnet_stream_inject(&player->streams[direction], ctx->now_ns);
}

/* Our own go into the same packet: sent apart, they would overtake the chunks before them. */
static void pass_injected(struct passage *p, struct ddnet_stream *stream)
{
    struct ddnet_chunk chunk;

    issue_waiting(p->builder.ctx, p->builder.direction);
    while (ddnet_stream_next_unsent(stream, &chunk)) {
        begin_rebuilding(p, true);
        builder_add(&p->builder, &chunk);
    }
}

static void note_withheld(struct passage *p, const struct ddnet_chunk *chunk)
{
    protocol_note_withheld(p->builder.ctx, (size_t)(chunk - p->packet->chunks));
}

static void pass_unreliable(struct passage *p, const struct ddnet_chunk *chunk)
{
    struct ddnet_chunk out = *chunk;
    struct ddnet_edit edit;

    if (!ddnet_dispatch(p->builder.ctx, p->builder.direction, chunk, &edit)) {
        note_withheld(p, chunk);
        begin_rebuilding(p, true);
        return;
    }
    out.body = edit.message.fields.data;
    out.len = (uint16_t)edit.message.fields.len;
    pass(p, chunk, out);
}

/* Dispatches the next original, once and for all. False if nothing is issued in its place. */
static bool take(struct protocol_context *ctx, enum direction direction,
                 const struct ddnet_chunk *chunk, struct ddnet_chunk *out)
{
    struct ddnet_stream *stream = &ddnet_player_of(ctx)->streams[direction];
    struct ddnet_edit edit;

    if (ddnet_dispatch(ctx, direction, chunk, &edit))
        ddnet_stream_pass(stream, edit.message.fields.data, edit.message.fields.len,
                          edit.message.fields.data != chunk->body, ctx->now_ns);
    else
        ddnet_stream_drop(stream, ctx->now_ns);
    return ddnet_stream_next_unsent(stream, out);
}

/* A chunk for which there is no room yet counts as ahead of its turn. */
static enum ddnet_turn turn_of(struct ddnet_player *player, enum direction direction,
                               const struct ddnet_chunk *chunk)
{
    struct ddnet_stream *stream = &player->streams[direction];
    enum ddnet_turn turn = ddnet_stream_turn(stream, chunk->sequence);
    /* Until it has shifted, the downward stream may need its next chunks before it can inject. */
    bool replies_pile_up = player->streams[DOWN].backlog.bytes > DDNET_BACKLOG_BYTES_MAX / 2 &&
                           (direction == UP || stream->shifted);

    if (turn == DDNET_TURN_NEXT && (replies_pile_up || !ddnet_stream_reserve(stream)))
        return DDNET_TURN_AHEAD;
    return turn;
}

static void see_ahead(struct protocol_context *ctx, enum direction direction,
                      const struct ddnet_chunk *chunk, bool passes)
{
    struct ddnet_stream *stream = &ddnet_player_of(ctx)->streams[direction];

    ddnet_dispatch_ahead(ctx, direction, chunk);
    if (passes)
        ddnet_stream_pin(stream, chunk);
    else
        stream->misses_chunks = true;
}

/* A chunk that a crash lost goes on with the body that it has now, which a client could change. */
static bool recall(struct protocol_context *ctx, enum direction direction,
                   struct ddnet_chunk *chunk)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);
    const uint8_t *repeated = chunk->body;

    if (!ddnet_stream_recall(&player->streams[direction], chunk))
        return false;
    if (direction == UP && chunk->body == repeated) {
        struct ddnet_message message = ddnet_message_of(player->wire, chunk->body, chunk->len);

        if (ddnet_mute_covers(ctx, &message))
            chunk->len = 0;
    }
    return true;
}

static void pass_vital(struct passage *p, const struct ddnet_chunk *chunk)
{
    struct protocol_context *ctx = p->builder.ctx;
    enum direction direction = p->builder.direction;
    struct ddnet_stream *stream = &ddnet_player_of(ctx)->streams[direction];
    enum ddnet_turn turn = turn_of(ddnet_player_of(ctx), direction, chunk);
    struct ddnet_chunk out = *chunk;
    bool passes;

    if (turn == DDNET_TURN_NEXT) {
        passes = take(ctx, direction, chunk, &out);
    } else if (turn == DDNET_TURN_REPEATED) {
        passes = recall(ctx, direction, &out);
    } else {
        passes = !stream->shifted && !ddnet_dispatch_would_change(ctx, direction, chunk);
        if (turn == DDNET_TURN_AHEAD)
            see_ahead(ctx, direction, chunk, passes);
    }
    /* An empty chunk may keep the place of one that is dropped. */
    if (!passes || (out.len == 0 && chunk->len > 0))
        note_withheld(p, chunk);
    if (passes)
        pass(p, chunk, out);
    else
        begin_rebuilding(p, turn == DDNET_TURN_NEXT || !stream->shifted);
    pass_injected(p, stream);
}

/*
 * Reordering beyond midlane lets the receiver take chunks that passed here out of turn. They needed
 * no change, so it is enough to dispatch them now for their side effects. One that we never read is
 * given up, unless something guards the connection.
 */
static void catch_up(struct protocol_context *ctx, enum direction direction)
{
    struct ddnet_stream *stream = &ddnet_player_of(ctx)->streams[direction];
    struct ddnet_chunk chunk;
    struct ddnet_edit edit;

    while (ddnet_stream_lags(stream)) {
        if (ddnet_out_of_order_find(&stream->out_of_order, stream->taken + 1, &chunk))
            ddnet_dispatch(ctx, direction, &chunk, &edit);
        else if (ddnet_is_guarded(ctx))
            return;
        ddnet_stream_catch_up(stream);
    }
}

/* Takes in the header of a packet that travels in this direction, and returns the one to send. */
static struct ddnet_header pass_header(struct protocol_context *ctx, enum direction direction,
                                       struct ddnet_header header)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_stream *answered = &player->streams[direction_reverse(direction)];

    player->heard_ns[direction] = ctx->now_ns;
    ddnet_stream_acknowledge(answered, &header, ctx->now_ns);
    catch_up(ctx, direction_reverse(direction));
    ddnet_stream_translate(answered, &header);
    return header;
}

/* The header is outside the compression, so the rest can stay as it is. */
static void replace_header(struct protocol_context *ctx, const struct ddnet_header *old,
                           const struct ddnet_header *header, const uint8_t *data, size_t len)
{
    uint8_t copy[DDNET_DATAGRAM_MAX];

    if (header->ack == old->ack && header->resend == old->resend)
        return;
    memcpy(copy, data, len);
    ddnet_header_write(ddnet_player_of(ctx)->wire, header, copy);
    protocol_replace(ctx, copy, len, false);
}

/* After a rejoin, the old connection's packets may still be under way. Peers know them by this. */
static bool is_leftover(const struct ddnet_player *player, enum direction direction, uint16_t ack)
{
    return player->rejoined &&
           !ddnet_stream_ack_is_possible(&player->streams[direction_reverse(direction)], ack);
}

bool ddnet_forward_skimmed(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_header old;
    struct ddnet_header header;

    if (!player->online || player->is_cut_off || ddnet_hub_reads_snapshots(ctx) ||
        !ddnet_header_read(player->wire, &old, data, len) || is_leftover(player, DOWN, old.ack) ||
        !ddnet_packet_skim(player->wire, data, len, ddnet_route_of(ctx)->ruled[DOWN]))
        return false;
    header = pass_header(ctx, DOWN, old);
    replace_header(ctx, &old, &header, data, len);
    return true;
}

bool ddnet_is_guarded(const struct protocol_context *ctx)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);

    return player->streams[UP].shifted || player->streams[DOWN].shifted || player->is_cut_off ||
           ddnet_route_of(ctx)->has_changing_rule || ddnet_is_muted(ctx);
}

static bool may_pass_untouched(struct protocol_context *ctx, enum direction direction,
                               const struct ddnet_packet *packet)
{
    if (ddnet_is_guarded(ctx))
        return false;
    for (size_t i = 0; i < packet->chunk_count; i++) {
        if (ddnet_dispatch_would_change(ctx, direction, &packet->chunks[i]))
            return false;
    }
    return true;
}

/* The receiver takes the chunks before the flaw, so we keep count of them too. */
static void follow_untouched(struct protocol_context *ctx, enum direction direction,
                             const struct ddnet_packet *packet)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_chunk issued;

    pass_header(ctx, direction, packet->header);
    for (size_t i = 0; i < packet->chunk_count && !player->streams[direction].shifted; i++) {
        const struct ddnet_chunk *chunk = &packet->chunks[i];
        enum ddnet_turn turn = chunk->vital ? turn_of(player, direction, chunk) : DDNET_TURN_PAST;

        if (turn == DDNET_TURN_NEXT)
            take(ctx, direction, chunk, &issued);
        else if (turn == DDNET_TURN_AHEAD)
            see_ahead(ctx, direction, chunk, true);
    }
}

enum drop ddnet_forward(struct protocol_context *ctx, enum direction direction,
                        const struct ddnet_packet *packet, enum ddnet_reading reading,
                        const uint8_t *data, size_t len)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_header header = packet->header;
    struct passage p;

    if (is_leftover(player, direction, header.ack))
        return may_pass_untouched(ctx, direction, packet) ? DROP_NONE : DROP_SESSION_ENDED;
    if (reading != DDNET_READ) {
        if (!may_pass_untouched(ctx, direction, packet))
            return DROP_MALFORMED;
        follow_untouched(ctx, direction, packet);
        return DROP_NONE;
    }

    header = pass_header(ctx, direction, header);
    p.packet = packet;
    p.unchanged = 0;
    p.rebuilding = false;
    builder_init(&p.builder, ctx, direction, header.ack);
    p.builder.header.resend = header.resend;
    p.builder.replaces = true;
    for (size_t i = 0; i < packet->chunk_count; i++)
        (packet->chunks[i].vital ? pass_vital : pass_unreliable)(&p, &packet->chunks[i]);

    if (!header.control && header.chunk_count == 0 && packet->header.resend && !header.resend)
        p.rebuilding = true;
    if (p.rebuilding)
        builder_send(&p.builder);
    else
        replace_header(ctx, &packet->header, &header, data, len);
    return DROP_NONE;
}

static void flush_direction(struct protocol_context *ctx, enum direction direction)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_stream *stream = &player->streams[direction];
    size_t bytes = 0;
    struct ddnet_chunk chunk;
    struct builder b;

    builder_init(&b, ctx, direction,
                 ddnet_stream_ack(&player->streams[direction_reverse(direction)]));
    if (ddnet_stream_deadline(stream) <= ctx->now_ns) {
        for (size_t i = 0; i < stream->slot_count && bytes < RESEND_BYTES_MAX; i++) {
            if (!ddnet_stream_resend(stream, i, &chunk))
                continue;
            bytes += ddnet_chunk_size(&chunk);
            builder_add(&b, &chunk);
        }
        ddnet_stream_note_resend(stream, ctx->now_ns);
    }
    issue_waiting(ctx, direction);
    while (ddnet_stream_next_unsent(stream, &chunk))
        builder_add(&b, &chunk);
    if (b.header.chunk_count > 0)
        builder_send(&b);
}

uint64_t ddnet_flush(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    uint64_t deadline_ns = NEVER;

    for (enum direction direction = UP; direction <= DOWN; direction++) {
        struct ddnet_stream *stream = &player->streams[direction];

        if (stream->backlog.first || player->held_chat.first ||
            ddnet_stream_deadline(stream) <= ctx->now_ns)
            flush_direction(ctx, direction);
        deadline_ns = MIN(deadline_ns, ddnet_stream_deadline(stream));
    }
    return deadline_ns;
}
