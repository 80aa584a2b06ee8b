/* Reads the qport out of a connect datagram, whose userinfo is Huffman-coded. */
#pragma once

#include "base/reader.h"
#include "base/writer.h"

/*
 * Decodes the engine's adaptive Huffman code until it ends, its bits run out or `out` is full.
 * The first two bytes are the decoded length.
 */
void connect_decode(struct reader coded, struct writer *out);

/*
 * The qport that the server will read, which is 0 if the datagram names none. Fails if it is
 * written in any way but a real client's, since engines could then read different ones.
 */
bool connect_qport(const uint8_t *data, size_t len, uint16_t *qport);
