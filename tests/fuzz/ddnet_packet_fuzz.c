/* Any datagram: what is read can be written back, and a skim never misses what a reading finds. */
#include "fuzz.h"

#include "games/ddnet/wire/packet.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_message(const struct ddnet_wire *wire, const struct ddnet_chunk *chunk)
{
    struct ddnet_message message = ddnet_message_of(wire, chunk->body, chunk->len);
    const struct ddnet_field *field = ddnet_fields_of(wire, message.kind);
    const char *text = ddnet_message_text(&message);
    struct reader r = message.fields;
    struct ddnet_edit edit = { .message = message };
    struct ddnet_value value;

    while (field->name && ddnet_read_field(&r, field->type, &value))
        field++;
    if (text) {
        ddnet_edit_replace(&edit, text, text);
        require(edit.message.fields.len == chunk->len);
        require(memcmp(edit.rewritten, chunk->body, chunk->len) == 0);
    }
}

static void check_round_trip(const struct ddnet_wire *wire, const struct ddnet_packet *packet)
{
    uint8_t data[DDNET_DATAGRAM_MAX];
    struct writer w = writer_of(data, sizeof data);
    struct ddnet_packet again;

    ddnet_packet_begin(&w, wire);
    for (size_t i = 0; i < packet->chunk_count; i++)
        ddnet_chunk_write(&w, wire, &packet->chunks[i]);
    ddnet_packet_seal(&w, wire,
                      &(struct ddnet_header){ .chunk_count = (uint8_t)packet->chunk_count },
                      packet->token);
    require(!w.full && ddnet_packet_read(wire, &again, data, w.len) == DDNET_READ);
    for (size_t i = 0; i < packet->chunk_count; i++) {
        const struct ddnet_chunk *a = &packet->chunks[i];
        const struct ddnet_chunk *b = &again.chunks[i];

        require(a->vital == b->vital && a->sequence == b->sequence && a->len == b->len);
        require(memcmp(a->body, b->body, a->len) == 0);
    }
}

static void check_datagram(const struct ddnet_wire *wire, const uint8_t *data, size_t size)
{
    static const bool wanted[DDNET_KINDS_MAX] = { [DDNET_SV_CHAT] = true, [DDNET_REDIRECT] = true };
    bool skimmed = ddnet_packet_skim(wire, data, size, wanted);
    struct ddnet_packet packet;

    if (ddnet_packet_read(wire, &packet, data, size) == DDNET_UNREADABLE)
        return;
    for (size_t i = 0; i < packet.chunk_count; i++) {
        const struct ddnet_chunk *chunk = &packet.chunks[i];

        check_message(wire, chunk);
        if (chunk->vital || wanted[ddnet_message_of(wire, chunk->body, chunk->len).kind])
            require(!skimmed);
    }
    check_round_trip(wire, &packet);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t refusal[DDNET_CONTROL_MAX];
    struct writer w = writer_of(refusal, sizeof refusal);

    ddnet_refusal_write(&w, data, size, "no");
    require(!w.full);
    check_datagram(&ddnet_wire_06, data, size);
    check_datagram(&ddnet_wire_07, data, size);
    return 0;
}
