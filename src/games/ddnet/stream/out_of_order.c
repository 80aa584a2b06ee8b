#include "games/ddnet/stream/out_of_order.h"

#include <stdlib.h>
#include <string.h>

/* Twice what a peer's resend buffer holds. */
enum { BYTES_MAX = 65536, PLACES = DDNET_SEQUENCES / 2 };

struct ddnet_copy {
    uint16_t len;
    uint8_t body[];
};

void ddnet_out_of_order_clear(struct ddnet_out_of_order *out_of_order)
{
    for (size_t i = 0; out_of_order->copies && i < PLACES; i++)
        free(out_of_order->copies[i]);
    free(out_of_order->copies);
    *out_of_order = (struct ddnet_out_of_order){ 0 };
}

void ddnet_out_of_order_add(struct ddnet_out_of_order *out_of_order, uint64_t number,
                            const struct ddnet_chunk *chunk)
{
    struct ddnet_copy *copy;

    ddnet_out_of_order_forget(out_of_order, number);
    if (!out_of_order->copies)
        out_of_order->copies = calloc(PLACES, sizeof(struct ddnet_copy *));
    if (!out_of_order->copies || chunk->len > BYTES_MAX - out_of_order->bytes ||
        !(copy = malloc(sizeof *copy + chunk->len)))
        return;
    copy->len = chunk->len;
    memcpy(copy->body, chunk->body, chunk->len);
    out_of_order->copies[number % PLACES] = copy;
    out_of_order->count++;
    out_of_order->bytes += copy->len;
}

static struct ddnet_copy *copy_of(const struct ddnet_out_of_order *out_of_order, uint64_t number)
{
    return out_of_order->copies ? out_of_order->copies[number % PLACES] : NULL;
}

bool ddnet_out_of_order_find(const struct ddnet_out_of_order *out_of_order, uint64_t number,
                             struct ddnet_chunk *out)
{
    const struct ddnet_copy *copy = copy_of(out_of_order, number);

    if (copy)
        *out = (struct ddnet_chunk){ copy->body, copy->len, number % DDNET_SEQUENCES, true };
    return copy != NULL;
}

void ddnet_out_of_order_forget(struct ddnet_out_of_order *out_of_order, uint64_t number)
{
    struct ddnet_copy *copy = copy_of(out_of_order, number);

    if (!copy)
        return;
    out_of_order->bytes -= copy->len;
    out_of_order->copies[number % PLACES] = NULL;
    free(copy);
    if (--out_of_order->count == 0)
        ddnet_out_of_order_clear(out_of_order);
}
