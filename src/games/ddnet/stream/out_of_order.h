/*
 * Copies of vital chunks that passed ahead of their turn. The receiver nearly always discards such
 * a chunk, and it comes again; the copy is for when it does not. Start it zeroed.
 */
#pragma once

#include "games/ddnet/wire/packet.h"

struct ddnet_out_of_order {
    struct ddnet_copy **copies; /* By number; NULL while there are none. */
    size_t count;
    size_t bytes;
};

void ddnet_out_of_order_clear(struct ddnet_out_of_order *out_of_order);
/* Numbers kept at once must lie within half the circle. Keeps nothing if there is no room. */
void ddnet_out_of_order_add(struct ddnet_out_of_order *out_of_order, uint64_t number,
                            const struct ddnet_chunk *chunk);
/* The body is valid until that number is added again or forgotten. */
bool ddnet_out_of_order_find(const struct ddnet_out_of_order *out_of_order, uint64_t number,
                             struct ddnet_chunk *out);
void ddnet_out_of_order_forget(struct ddnet_out_of_order *out_of_order, uint64_t number);
