#include "peers/samples.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void samples_add(struct samples *samples, uint64_t ns)
{
    if (samples->count < SAMPLES_MAX)
        samples->ns[samples->count++] = ns;
}

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static uint64_t percentile(const struct samples *sorted, size_t percent)
{
    return sorted->count ? sorted->ns[sorted->count * percent / 100] : 0;
}

void samples_print(struct samples *samples, const char *name)
{
    qsort(samples->ns, samples->count, sizeof(samples->ns[0]), compare);
    printf("\"%s_min_ns\":%" PRIu64 ",\"%s_median_ns\":%" PRIu64 ",", name, percentile(samples, 0),
           name, percentile(samples, 50));
    printf("\"%s_p90_ns\":%" PRIu64 ",\"%s_p99_ns\":%" PRIu64, name, percentile(samples, 90), name,
           percentile(samples, 99));
    printf(",\"%s_max_ns\":%" PRIu64, name, samples->count ? samples->ns[samples->count - 1] : 0);
    samples->count = 0;
}
