#include "netem/draw.h"

#include "base/random.h"

#include <math.h>

/* Far beyond the longest mean run: the chain has forgotten its past by then. */
enum { BURST_LOOKBACK = 1 << 15 };
/* In units of jitter. One packet in 650,000 of the Pareto tail would go further. */
#define TAIL_MAX 100.0

uint64_t draw_bits(uint64_t seed, uint64_t number, enum draw draw)
{
    return random_mix(seed, number * DRAW_KINDS + draw);
}

/* Strictly between 0 and 1. */
static double fraction_of(uint64_t bits)
{
    return ((double)(bits >> 12) + 0.5) * 0x1p-52;
}

bool draw_chance(uint64_t seed, uint64_t number, enum draw draw, uint64_t chance)
{
    return chance && ((draw_bits(seed, number, draw) >> 32) * CHANCE_CERTAIN >> 32) < chance;
}

/*
 * Gilbert-Elliott with a good state that loses nothing and a bad one that loses all. A packet is
 * lost if its draw is below `stay` after a loss, or below `enter` after a delivery. Most draws
 * settle it either way, so looking back to the last such draw finds the state of any packet,
 * whether or not the link saw those before it.
 */
static bool lost_in_burst(uint64_t seed, uint64_t number, const struct link_params *params,
                          const struct loss_memo *memo)
{
    double loss = (double)params->loss / CHANCE_CERTAIN;
    double leave = BURST_UNIT / (double)params->burst;
    double enter = leave * loss / (1 - loss);
    double stay = 1 - leave;
    bool flipped = false;

    for (uint64_t at = number;; at--) {
        double drawn = fraction_of(draw_bits(seed, at, DRAW_LOSS));

        if (at <= 1 || number - at == BURST_LOOKBACK)
            return flipped != (drawn < loss);
        if ((drawn < enter) == (drawn < stay))
            return flipped != (drawn < enter);
        flipped = flipped != (drawn < enter);
        if (memo->number == at - 1)
            return flipped != memo->lost;
    }
}

bool draw_is_listed(const struct link_params *params, uint64_t number)
{
    size_t low = 0;
    size_t high = params->drop_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (number > params->drops[middle].last)
            low = middle + 1;
        else if (number < params->drops[middle].first)
            high = middle;
        else
            return true;
    }
    return false;
}

bool draw_loss(uint64_t seed, uint64_t number, const struct link_params *params,
               struct loss_memo *memo)
{
    bool lost = params->burst ? lost_in_burst(seed, number, params, memo)
                              : draw_chance(seed, number, DRAW_LOSS, params->loss);

    *memo = (struct loss_memo){ .number = number, .lost = lost };
    return lost;
}

/* With mean 0: between -1 and 1 if uniform, and otherwise with a standard deviation of 1. */
static double deviation(enum jitter_dist dist, uint64_t bits)
{
    double drawn = fraction_of(bits);

    switch (dist) {
    case DIST_NORMAL: /* Box-Muller */
        return sqrt(-2 * log(drawn)) * cos(2 * M_PI * fraction_of(random_next(&bits)));
    case DIST_PARETO: /* Of shape 3, whose mean is 3/2 and whose variance is 3/4. */
        return fmin((1 / cbrt(drawn) - 1.5) / sqrt(0.75), TAIL_MAX);
    default:
        return 2 * drawn - 1;
    }
}

uint64_t draw_delay_ns(uint64_t seed, uint64_t number, enum draw draw,
                       const struct link_params *params)
{
    double delay_ns;

    if (!params->jitter_ns)
        return params->delay_ns;
    delay_ns = (double)params->delay_ns +
               (double)params->jitter_ns * deviation(params->dist, draw_bits(seed, number, draw));
    return delay_ns > 0 ? (uint64_t)delay_ns : 0;
}
