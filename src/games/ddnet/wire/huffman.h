/* DDNet's Huffman code. There is no encoder: what midlane rebuilds leaves uncompressed. */
#pragma once

#include "base/common.h"

enum ddnet_huffman_status { DDNET_HUFFMAN_MORE, DDNET_HUFFMAN_END, DDNET_HUFFMAN_BROKEN };

/* Borrows both buffers. `len` bytes of the output are decoded so far. */
struct ddnet_huffman {
    const uint8_t *in;
    size_t in_left;
    uint64_t bits;
    unsigned bit_count;
    uint8_t *out;
    size_t size;
    size_t len;
    enum ddnet_huffman_status status;
};

/* First bit lowest. */
struct ddnet_code {
    uint16_t bits;
    uint8_t count;
};

struct ddnet_code ddnet_huffman_code(uint8_t byte);

struct ddnet_huffman ddnet_huffman_of(const uint8_t *in, size_t in_len, uint8_t *out, size_t size);
/*
 * Goes on until at least `wanted` bytes are there in all; SIZE_MAX decodes to the end marker.
 * Running out of input or of room is DDNET_HUFFMAN_BROKEN. Bytes after the marker are ignored.
 */
enum ddnet_huffman_status ddnet_huffman_decode(struct ddnet_huffman *decoder, size_t wanted);
