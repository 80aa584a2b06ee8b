#include "support/ddnet_compress.h"

#include "games/ddnet/wire/huffman.h"
#include "games/ddnet/wire/packet.h"
#include "games/ddnet/wire/token_tail.h"

#include <string.h>

size_t ddnet_compress_in(const struct ddnet_wire *wire, const uint8_t *data, size_t len,
                         uint8_t *out, size_t size)
{
    size_t at = (size_t)8 * wire->header_bytes;

    memset(out, 0, size);
    memcpy(out, data, wire->header_bytes);
    out[0] |= wire->flag_compressed;
    for (size_t i = wire->header_bytes; i <= len; i++) {
        struct ddnet_code code = i < len ? ddnet_huffman_code(data[i])
                                         : (struct ddnet_code){ DDNET_END_CODE, DDNET_END_BITS };

        if (at + code.count > 8 * size)
            return 0;
        for (unsigned bit = 0; bit < code.count; bit++, at++)
            out[at / 8] |= (uint8_t)((code.bits >> bit & 1) << at % 8);
    }
    return (at + 7) / 8;
}
