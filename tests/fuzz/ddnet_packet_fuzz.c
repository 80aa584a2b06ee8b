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

static void check_message(const struct ddnet_chunk *chunk)
{
    struct ddnet_message message = ddnet_message_of(chunk->body, chunk->len);
    const struct ddnet_field *field = ddnet_message_type(message.kind)->fields;
    const char *text = ddnet_message_text(&message);
    struct reader r = message.fields;
    uint8_t body[DDNET_BODY_MAX];
    struct ddnet_value value;

    while (field->name && ddnet_read_field(&r, field->type, &value))
        field++;
    if (text) {
        require(ddnet_message_rewrite(&message, text, text, body) == chunk->len);
        require(memcmp(body, chunk->body, chunk->len) == 0);
    }
}

static void check_round_trip(const struct ddnet_packet *packet)
{
    uint8_t data[DDNET_DATAGRAM_MAX];
    struct writer w = writer_of(data, sizeof data);
    struct ddnet_packet again;

    writer_bytes(&w, (uint8_t[]){ 0, 0, (uint8_t)packet->chunk_count }, DDNET_HEADER_BYTES);
    for (size_t i = 0; i < packet->chunk_count; i++)
        ddnet_chunk_write(&w, &packet->chunks[i]);
    writer_be32(&w, packet->token);
    require(!w.full && ddnet_packet_read(&again, data, w.len) == DDNET_READ);
    for (size_t i = 0; i < packet->chunk_count; i++) {
        const struct ddnet_chunk *a = &packet->chunks[i];
        const struct ddnet_chunk *b = &again.chunks[i];

        require(a->vital == b->vital && a->sequence == b->sequence && a->len == b->len);
        require(memcmp(a->body, b->body, a->len) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const bool wanted[DDNET_KINDS_MAX] = { [DDNET_SV_CHAT] = true, [DDNET_REDIRECT] = true };
    bool skimmed = ddnet_packet_skim(data, size, wanted);
    struct ddnet_packet packet;
    uint8_t refusal[DDNET_CONTROL_MAX];
    struct writer w = writer_of(refusal, sizeof refusal);

    ddnet_refusal_write(&w, data, size, "no");
    require(!w.full);
    if (ddnet_packet_read(&packet, data, size) == DDNET_UNREADABLE)
        return 0;
    for (size_t i = 0; i < packet.chunk_count; i++) {
        const struct ddnet_chunk *chunk = &packet.chunks[i];

        check_message(chunk);
        if (chunk->vital || wanted[ddnet_message_of(chunk->body, chunk->len).kind])
            require(!skimmed);
    }
    check_round_trip(&packet);
    return 0;
}
