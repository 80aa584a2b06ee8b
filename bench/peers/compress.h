/* The other half of DDNet's Huffman code, which midlane itself only decodes. */
#pragma once

#include "base/writer.h"

/* Writes the bytes and the end marker. Not for several threads. */
void compress_payload(struct writer *out, const uint8_t *data, size_t len);
