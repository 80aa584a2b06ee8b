#include "games/ddnet/wire/sixup_control.h"

#include "games/ddnet/wire/packet.h"

#define CONTROL_HEADER "\x04\0\0"

enum { REQUEST_MIN = 512 };

void ddnet_sixup_control_write(struct writer *w, enum direction direction, uint8_t type,
                               uint32_t receiver, uint32_t sender)
{
    static const uint8_t padding[DDNET_SIXUP_REQUEST_BYTES];

    writer_bytes(w, CONTROL_HEADER, DDNET_HEADER_BYTES);
    writer_be32(w, receiver);
    writer_u8(w, type);
    writer_be32(w, sender);
    if (direction == UP)
        writer_bytes(w, padding, sizeof padding - w->len);
}

bool ddnet_sixup_control_read(struct reader data, enum direction direction, uint8_t type,
                              uint32_t *receiver, uint32_t *sender)
{
    return (direction == DOWN || data.len >= REQUEST_MIN) &&
           reader_match(&data, CONTROL_HEADER, DDNET_HEADER_BYTES) &&
           reader_be32(&data, receiver) && reader_match(&data, &type, 1) &&
           reader_be32(&data, sender);
}
