/* The link that comes nearest to a player's line, taking both directions to be alike. */
#pragma once

#include "base/writer.h"
#include "netem/fit/line.h"
#include "netem/params.h"

#include <stdio.h>

enum { FIT_SPEC_BYTES = 256, FIT_QUANTILES = 5 };
extern const double fit_quantiles[FIT_QUANTILES];

struct fit {
    /* Of one direction. */
    double delay_ms;
    double jitter_ms;
    enum jitter_dist dist;
    double loss;
    double burst; /* 0 if losses look independent. */
    double dup;

    /* Round trips at fit_quantiles. The log's are 0 for mtr, as is what follows. */
    double link_ms[FIT_QUANTILES];
    double log_ms[FIT_QUANTILES];
    double miss_ms; /* The mean distance between the two, over all quantiles. */
    size_t longest_loss;
};

/* Fails only for lack of memory. */
bool fit_line(const struct line *line, struct fit *fit);
const char *fit_spec(const struct fit *fit, char out[FIT_SPEC_BYTES]);
/* The loss of each direction, if both together lose this share. */
double fit_one_way_loss(double round_trip);
