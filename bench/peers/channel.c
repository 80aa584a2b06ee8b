#include "peers/channel.h"

#include "peers/compress.h"

static uint16_t sequence_after(uint16_t sequence)
{
    return (uint16_t)((sequence + 1) % DDNET_SEQUENCES);
}

bool channel_take(struct channel *channel, const struct ddnet_chunk *chunk)
{
    if (!chunk->vital)
        return true;
    if (chunk->sequence != sequence_after(channel->ack))
        return false;
    channel->ack = chunk->sequence;
    return true;
}

void parcel_init(struct parcel *parcel, struct channel *channel)
{
    parcel->channel = channel;
    parcel->payload = writer_of(parcel->payload_bytes, sizeof(parcel->payload_bytes));
    parcel->body = writer_of(parcel->body_bytes, sizeof(parcel->body_bytes));
    parcel->chunk_count = 0;
}

static void close_message(struct parcel *parcel)
{
    struct ddnet_chunk chunk = { .body = parcel->body_bytes, .len = (uint16_t)parcel->body.len };

    if (chunk.len == 0)
        return;
    if (parcel->vital) {
        parcel->channel->sequence = sequence_after(parcel->channel->sequence);
        chunk.sequence = parcel->channel->sequence;
        chunk.vital = true;
    }
    ddnet_chunk_write(&parcel->payload, &ddnet_wire_06, &chunk);
    parcel->chunk_count++;
    parcel->body.len = 0;
}

struct writer *parcel_add(struct parcel *parcel, unsigned kind, bool vital)
{
    close_message(parcel);
    parcel->vital = vital;
    ddnet_write_id(&parcel->body, &ddnet_wire_06, kind);
    return &parcel->body;
}

void parcel_finish(struct parcel *parcel, struct writer *out)
{
    uint8_t header_bytes[DDNET_HEADER_BYTES], packed_bytes[DDNET_PAYLOAD_READ_MAX];
    struct writer packed = writer_of(packed_bytes, sizeof(packed_bytes));
    struct ddnet_header header = { .ack = parcel->channel->ack };
    const struct writer *payload;

    close_message(parcel);
    if (parcel->chunk_count == 0)
        return;
    writer_be32(&parcel->payload, parcel->channel->token);
    compress_payload(&packed, parcel->payload.data, parcel->payload.len);
    header.chunk_count = parcel->chunk_count;
    header.compressed = !packed.full && packed.len < parcel->payload.len;
    payload = header.compressed ? &packed : &parcel->payload;
    ddnet_header_write(&ddnet_wire_06, &header, header_bytes);
    writer_bytes(out, header_bytes, sizeof(header_bytes));
    writer_bytes(out, payload->data, payload->len);
}

void write_ints(struct writer *w, const int32_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ddnet_write_int(w, values[i]);
}

void write_string(struct writer *w, const char *text)
{
    ddnet_write_string(w, text, DDNET_BODY_MAX);
}

void write_handshake(struct writer *w, enum ddnet_control control, uint32_t token)
{
    uint8_t header[DDNET_HEADER_BYTES];

    ddnet_header_write(&ddnet_wire_06, &(struct ddnet_header){ .control = true }, header);
    writer_bytes(w, header, sizeof(header));
    writer_u8(w, (uint8_t)control);
    writer_text(w, "TKEN");
    writer_be32(w, token);
}
