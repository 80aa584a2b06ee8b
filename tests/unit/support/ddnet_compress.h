/* The game's Huffman encoder, which midlane itself does without. */
#pragma once

#include "base/common.h"

/* Compresses a whole 0.6 datagram. Returns the length, or 0 if that is more than `size`. */
size_t ddnet_compress(const uint8_t *data, size_t len, uint8_t *out, size_t size);
