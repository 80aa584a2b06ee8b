/*
 * A link's dice. Each draw depends on the seed, the packet's number and what is being decided, and
 * on nothing else: no key disturbs another's luck, and a seed repeats a run.
 */
#pragma once

#include "netem/params.h"

/* People keep seeds, so these numbers must never change. */
enum draw {
    DRAW_LOSS = 0,
    DRAW_DUP = 1,
    DRAW_REORDER = 2,
    DRAW_CORRUPT = 3,
    DRAW_CORRUPT_BIT = 4,
    DRAW_JITTER = 5,
    DRAW_COPY_JITTER = 6,
    DRAW_KINDS = 16,
};

/* The last step of the chain behind bursts, which saves working it out anew. Start it zeroed. */
struct loss_memo {
    uint64_t number;
    bool lost;
};

uint64_t draw_bits(uint64_t seed, uint64_t number, enum draw draw);
bool draw_chance(uint64_t seed, uint64_t number, enum draw draw, uint64_t chance);
/* By `drop`. */
bool draw_is_listed(const struct link_params *params, uint64_t number);
/* By `loss` and `burst`. Zero the memo when the params change. */
bool draw_loss(uint64_t seed, uint64_t number, const struct link_params *params,
               struct loss_memo *memo);
/* `delay` with this packet's jitter. */
uint64_t draw_delay_ns(uint64_t seed, uint64_t number, enum draw draw,
                       const struct link_params *params);
