#include "support/ddnet_peer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_MAX_LEN = 2048 };

struct ddnet_body ddnet_body_in(const struct ddnet_wire *wire, const char *format, ...)
{
    struct ddnet_body body;
    struct writer w = writer_of(body.bytes, sizeof body.bytes);
    const struct ddnet_field *field;
    char line[LINE_MAX_LEN];
    char *rest = line;
    struct error err;
    unsigned kind;
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (!ddnet_message_parse(strsep(&rest, " "), &kind, &err))
        abort();
    ddnet_write_id(&w, wire, kind);
    for (field = ddnet_fields_of(wire, kind); rest && field->name;) {
        if (field->type == DDNET_FIELD_UUID)
            writer_bytes(&w, (uint8_t[DDNET_UUID_BYTES]){ 0 }, DDNET_UUID_BYTES);
        else if (field->type < DDNET_FIELD_STRING || field->type == DDNET_FIELD_INTS)
            ddnet_write_int(&w, (int32_t)strtol(strsep(&rest, " "), NULL, 10));
        else
            ddnet_write_string(&w, strsep(&rest, field[1].name ? " " : ""), SIZE_MAX);
        field += field->type != DDNET_FIELD_INTS;
    }
    assert(!w.full);
    body.len = w.len;
    return body;
}

void ddnet_peer_reset(struct ddnet_peer *peer)
{
    free(peer->heard);
    peer->heard = NULL;
    peer->heard_len = 0;
    peer->sequence = peer->acked = peer->taken = 0;
    peer->payload_len = peer->chunk_count = 0;
    peer->misses_chunks = false;
}

bool ddnet_peer_has_room(const struct ddnet_peer *peer)
{
    return peer->sequence - peer->acked < DDNET_PEER_WINDOW;
}

static struct writer packet_writer(struct ddnet_peer *peer)
{
    struct writer w = writer_of(peer->packet, sizeof peer->packet);

    w.len = peer->wire->header_bytes + peer->payload_len;
    return w;
}

static void send_packet(struct ddnet_peer *peer)
{
    struct writer w = packet_writer(peer);
    struct ddnet_header header = { .resend = peer->misses_chunks,
                                   .control = !peer->misses_chunks && peer->chunk_count == 0,
                                   .ack = peer->taken % DDNET_SEQUENCES,
                                   .chunk_count = peer->chunk_count };

    if (header.control)
        writer_u8(&w, DDNET_KEEPALIVE);
    ddnet_packet_seal(&w, peer->wire, &header, peer->sends_token);
    peer->payload_len = peer->chunk_count = 0;
    peer->misses_chunks = false;
    peer->transmit(peer, w.data, w.len);
}

static void add_chunk(struct ddnet_peer *peer, const struct ddnet_chunk *chunk)
{
    struct writer w = packet_writer(peer);

    if (peer->chunk_count == DDNET_CHUNKS_MAX || !ddnet_chunk_fits(&w, peer->wire, chunk))
        send_packet(peer);
    w = packet_writer(peer);
    ddnet_chunk_write(&w, peer->wire, chunk);
    peer->payload_len += ddnet_chunk_size(chunk);
    peer->chunk_count++;
}

static void add_vital(struct ddnet_peer *peer, uint64_t sequence, bool resent)
{
    const struct ddnet_body *body = &peer->unacked[sequence % DDNET_PEER_WINDOW];

    add_chunk(peer, &(struct ddnet_chunk){ body->bytes, (uint16_t)body->len,
                                           sequence % DDNET_SEQUENCES, true, resent });
}

void ddnet_peer_queue(struct ddnet_peer *peer, struct ddnet_body body, bool vital)
{
    if (!vital) {
        add_chunk(peer, &(struct ddnet_chunk){ body.bytes, (uint16_t)body.len });
        return;
    }
    assert(ddnet_peer_has_room(peer));
    peer->unacked[++peer->sequence % DDNET_PEER_WINDOW] = body;
    add_vital(peer, peer->sequence, false);
}

void ddnet_peer_flush(struct ddnet_peer *peer, uint64_t now_ns)
{
    if (peer->acked == peer->sequence || peer->oldest_sent_ns == 0) {
        peer->oldest_sent_ns = now_ns;
    } else if (now_ns - peer->oldest_sent_ns > NS_PER_S) {
        peer->oldest_sent_ns = now_ns;
        add_vital(peer, peer->acked + 1, true);
    }
    send_packet(peer);
}

static void hear(struct ddnet_peer *peer, struct writer *line)
{
    writer_u8(line, '\n');
    peer->heard = realloc(peer->heard, peer->heard_len + line->len + 1);
    assert(peer->heard && !line->full);
    memcpy(peer->heard + peer->heard_len, writer_finish(line), line->len + 1);
    peer->heard_len += line->len;
}

static void hear_message(struct ddnet_peer *peer, const struct ddnet_chunk *chunk)
{
    struct ddnet_message message = ddnet_message_of(peer->wire, chunk->body, chunk->len);
    const struct ddnet_field *field = ddnet_fields_of(peer->wire, message.kind);
    char line[LINE_MAX_LEN];
    struct writer w = writer_of(line, sizeof line);
    struct ddnet_value value;

    if (message.kind == DDNET_UNKNOWN)
        return;
    writer_text(&w, ddnet_message_name(message.kind));
    for (; field->name && ddnet_read_field(&message.fields, field->type, &value); field++) {
        if (field->type < DDNET_FIELD_STRING)
            writer_printf(&w, " %d", value.number);
        else if (field->type < DDNET_FIELD_UUID)
            writer_printf(&w, " %s", (const char *)value.bytes);
    }
    hear(peer, &w);
}

static void hear_close(struct ddnet_peer *peer, struct reader data)
{
    char line[LINE_MAX_LEN];
    struct writer w = writer_of(line, sizeof line);
    const char *reason;

    writer_printf(&w, "CLOSE %s", reader_string(&data, &reason) ? reason : "");
    hear(peer, &w);
}

void ddnet_peer_receive(struct ddnet_peer *peer, const uint8_t *data, size_t len)
{
    struct ddnet_packet packet;
    uint64_t newly_acked;
    uint32_t token;

    if (peer->is_deaf)
        return;
    /* What is left over from the 0.7 connection before this one. */
    if (peer->wire == &ddnet_wire_07 && ddnet_sixup_token_read(data, len, &token) &&
        token >= DDNET_PEER_CLIENT_TOKEN && token < peer->takes_token)
        return;
    if (len > peer->wire->datagram_write_max ||
        ddnet_packet_read(peer->wire, &packet, data, len) != DDNET_READ ||
        packet.token != peer->takes_token ||
        (!packet.header.control && !packet.header.resend && packet.chunk_count == 0))
        abort();
    newly_acked = (packet.header.ack - peer->acked) % DDNET_SEQUENCES;
    if (newly_acked > peer->sequence - peer->acked) {
        for (size_t i = 0; i < packet.chunk_count; i++)
            peer->overtaken += packet.chunks[i].vital;
        return;
    }
    peer->acked += newly_acked;
    if (newly_acked > 0)
        peer->oldest_sent_ns = 0;
    for (uint64_t n = peer->acked + 1; packet.header.resend && n <= peer->sequence; n++)
        add_vital(peer, n, true);
    if (packet.header.control && packet.control == DDNET_CLOSE)
        hear_close(peer, packet.control_data);

    for (const struct ddnet_chunk *c = packet.chunks; c < packet.chunks + packet.chunk_count; c++) {
        uint64_t ahead = (c->sequence - peer->taken) % DDNET_SEQUENCES;

        if (!c->vital && peer->plays)
            continue;
        if (!c->vital || ahead == 1) {
            peer->taken += c->vital;
            hear_message(peer, c);
        } else if (ahead > 1 && ahead < DDNET_SEQUENCES / 2) {
            peer->misses_chunks = true;
        }
    }
}

const char *ddnet_peer_take_heard(struct ddnet_peer *peer)
{
    bool any = peer->heard_len > 0;

    peer->heard_len = 0;
    return any ? peer->heard : "";
}
