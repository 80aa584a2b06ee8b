/* The game's Huffman encoder, which midlane itself does without. */
#pragma once

#include "games/ddnet/wire/wire.h"

/* Compresses a whole datagram. Returns the length, or 0 if that is more than `size`. */
size_t ddnet_compress_in(const struct ddnet_wire *wire, const uint8_t *data, size_t len,
                         uint8_t *out, size_t size);
#define ddnet_compress(...) ddnet_compress_in(&ddnet_wire_06, __VA_ARGS__)
