#include "games/ddnet/stream/out_of_order.h"

#include <stdlib.h>
#include <string.h>

/* Twice what a peer's resend buffer holds. */
enum { BYTES_MAX = 65536, PLACES = DDNET_SEQUENCES / 2 };

struct ddnet_copy {
    uint16_t len;
    uint8_t body[];
};

void ddnet_early_clear(struct ddnet_early *early)
{
    for (size_t i = 0; early->copies && i < PLACES; i++)
        free(early->copies[i]);
    free(early->copies);
    *early = (struct ddnet_early){ 0 };
}

void ddnet_early_keep(struct ddnet_early *early, uint64_t number, const struct ddnet_chunk *chunk)
{
    struct ddnet_copy *copy;

    ddnet_early_forget(early, number);
    if (!early->copies)
        early->copies = calloc(PLACES, sizeof(struct ddnet_copy *));
    if (!early->copies || chunk->len > BYTES_MAX - early->bytes ||
        !(copy = malloc(sizeof *copy + chunk->len)))
        return;
    copy->len = chunk->len;
    memcpy(copy->body, chunk->body, chunk->len);
    early->copies[number % PLACES] = copy;
    early->count++;
    early->bytes += copy->len;
}

static struct ddnet_copy *copy_of(const struct ddnet_early *early, uint64_t number)
{
    return early->copies ? early->copies[number % PLACES] : NULL;
}

bool ddnet_early_find(const struct ddnet_early *early, uint64_t number, struct ddnet_chunk *out)
{
    const struct ddnet_copy *copy = copy_of(early, number);

    if (copy)
        *out = (struct ddnet_chunk){ copy->body, copy->len, number % DDNET_SEQUENCES, true };
    return copy != NULL;
}

void ddnet_early_forget(struct ddnet_early *early, uint64_t number)
{
    struct ddnet_copy *copy = copy_of(early, number);

    if (!copy)
        return;
    early->bytes -= copy->len;
    early->copies[number % PLACES] = NULL;
    free(copy);
    if (--early->count == 0)
        ddnet_early_clear(early);
}
