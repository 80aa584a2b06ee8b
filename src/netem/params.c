#include "netem/params.h"

#include "netem/trace.h"

#include <string.h>

const char *const jitter_dist_names[JITTER_DISTS] = { "uniform", "normal", "pareto" };

bool link_params_hold(const struct link_params *params)
{
    return params->delay_ns || params->jitter_ns || params->rate_bps || params->trace;
}

bool link_params_same_capacity(const struct link_params *a, const struct link_params *b)
{
    return a->rate_bps == b->rate_bps && a->overhead == b->overhead &&
           trace_equal(a->trace, b->trace);
}

bool link_params_same_timing(const struct link_params *a, const struct link_params *b)
{
    return link_params_same_capacity(a, b) && a->delay_ns == b->delay_ns &&
           a->jitter_ns == b->jitter_ns && a->dist == b->dist && a->keep_order == b->keep_order;
}

static bool same_drops(const struct link_params *a, const struct link_params *b)
{
    return a->drop_count == b->drop_count &&
           (a->drop_count == 0 ||
            memcmp(a->drops, b->drops, a->drop_count * sizeof *a->drops) == 0);
}

bool link_params_equal(const struct link_params *a, const struct link_params *b)
{
    return link_params_same_timing(a, b) && same_drops(a, b) && a->loss == b->loss &&
           a->dup == b->dup && a->reorder == b->reorder && a->corrupt == b->corrupt &&
           a->limit == b->limit && a->burst == b->burst && a->mtu == b->mtu &&
           a->after_ns == b->after_ns && filter_equal(&a->filter, &b->filter);
}
