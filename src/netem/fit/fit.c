#include "netem/fit/fit.h"

#include "netem/draw.h"

#include <math.h>
#include <stdlib.h>

/* Round trips drawn through a candidate link, with the link's own dice. */
enum { TRIALS = 8192 };
/* Standard errors by which losses must follow each other more than by chance. */
#define BURST_EVIDENCE 3.0

const double fit_quantiles[FIT_QUANTILES] = { 0.05, 0.25, 0.5, 0.75, 0.95 };

struct sorted {
    double *ms;
    size_t count;
};

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double quantile(const struct sorted *sorted, double share)
{
    return sorted->ms[(size_t)(share * (double)sorted->count)];
}

static double spread(const struct sorted *sorted)
{
    return quantile(sorted, 0.9) - quantile(sorted, 0.1);
}

static void simulate(const struct fit *fit, struct sorted *trips)
{
    const struct link_params params = { .delay_ns = (uint64_t)(fit->delay_ms * NS_PER_MS),
                                        .jitter_ns = (uint64_t)(fit->jitter_ms * NS_PER_MS),
                                        .dist = fit->dist };

    for (size_t i = 0; i < trips->count; i++)
        trips->ms[i] = (double)(draw_delay_ns(1, i, DRAW_JITTER, &params) +
                                draw_delay_ns(2, i, DRAW_JITTER, &params)) /
                       NS_PER_MS;
    qsort(trips->ms, trips->count, sizeof *trips->ms, compare);
}

/* The two directions' variances add up. Uniform jitter is half a range, not a deviation. */
static struct fit by_moments(const struct line *line, enum jitter_dist dist)
{
    return (struct fit){ line->mean_ms / 2,
                         line->deviation_ms * M_SQRT1_2 * (dist == DIST_UNIFORM ? sqrt(3) : 1),
                         dist };
}

/* A few spikes decide a long tail's deviation, but leave its quantiles alone. */
static struct fit pareto_by_quantiles(const struct sorted *log, struct sorted *trips)
{
    const struct fit unit = { 1, 1, DIST_PARETO };
    double jitter_ms;

    simulate(&unit, trips);
    jitter_ms = spread(log) / spread(trips);
    return (struct fit){ (quantile(log, 0.5) + (2 - quantile(trips, 0.5)) * jitter_ms) / 2,
                         jitter_ms, DIST_PARETO };
}

static struct fit nearest_shape(const struct line *line, const struct sorted *log,
                                struct sorted *trips)
{
    struct fit candidates[] = { by_moments(line, DIST_NORMAL), by_moments(line, DIST_UNIFORM),
                                by_moments(line, DIST_PARETO), pareto_by_quantiles(log, trips) };
    const struct fit *best = candidates;

    for (struct fit *fit = candidates; fit < candidates + ARRAY_LEN(candidates); fit++) {
        simulate(fit, trips);
        for (size_t i = 0; i < log->count; i++)
            fit->miss_ms +=
                fabs(log->ms[i] - quantile(trips, ((double)i + 0.5) / (double)log->count)) /
                (double)log->count;
        if (fit->miss_ms < best->miss_ms)
            best = fit;
    }
    return *best;
}

/* mtr keeps no samples, but a long tail shows as a worst time that is far out on its side. */
static enum jitter_dist shape_of_summary(const struct line *line)
{
    return line->worst_ms - line->mean_ms > 2 * (line->mean_ms - line->best_ms) ? DIST_PARETO
                                                                                : DIST_NORMAL;
}

double fit_one_way_loss(double round_trip)
{
    return 1 - sqrt(1 - round_trip);
}

static void fit_bursts(const struct line *line, struct fit *fit)
{
    double lost = 0;
    double followed = 0;
    double stay;

    for (size_t i = 0, run = 0; i < line->sent; i++) {
        run = line->probes[i] < 0 ? run + 1 : 0;
        lost += run > 0;
        followed += run > 1;
        fit->longest_loss = MAX(fit->longest_loss, run);
    }
    if (followed < 2)
        return;
    stay = followed / lost;
    if (stay < line->loss + BURST_EVIDENCE * sqrt(line->loss * (1 - line->loss) / lost))
        return;
    /* Some runs only go on because the other direction happens to lose the next probe. */
    stay = (stay - fit->loss) / (1 - fit->loss);
    fit->burst = fmin(fmax(1 / (1 - stay), 1.1 / (1 - fit->loss)), BURST_MAX);
}

bool fit_line(const struct line *line, struct fit *fit)
{
    double *room = calloc(TRIALS + (line->probes ? line->sent : 0), sizeof *room);
    struct sorted trips = { room, TRIALS };
    struct sorted log = { 0 };

    if (!room)
        return false;
    log.ms = room + TRIALS;
    for (size_t i = 0; line->probes && i < line->sent; i++)
        if (line->probes[i] >= 0)
            log.ms[log.count++] = line->probes[i];
    qsort(log.ms, log.count, sizeof *log.ms, compare);
    *fit = log.count ? nearest_shape(line, &log, &trips) : by_moments(line, shape_of_summary(line));
    fit->loss = fit_one_way_loss(line->loss);
    if (log.count) {
        fit_bursts(line, fit);
        fit->dup = fmin(sqrt(1 + (double)line->duplicates / (double)log.count) - 1, 1);
    }
    simulate(fit, &trips);
    for (size_t i = 0; i < FIT_QUANTILES; i++) {
        fit->link_ms[i] = quantile(&trips, fit_quantiles[i]);
        fit->log_ms[i] = log.count ? quantile(&log, fit_quantiles[i]) : 0;
    }
    free(room);
    return true;
}

/* About three digits. */
static double rounded(double value)
{
    double scale = value < 1 ? 1000 : value < 10 ? 100 : 10;

    return round(value * scale) / scale;
}

const char *fit_spec(const struct fit *fit, char out[FIT_SPEC_BYTES])
{
    struct writer w = writer_of(out, FIT_SPEC_BYTES);
    double loss = rounded(100 * fit->loss);

    writer_printf(&w, "delay=%.8gms", rounded(fit->delay_ms));
    if (rounded(fit->jitter_ms) > 0)
        writer_printf(&w, ",jitter=%.8gms,dist=%s", rounded(fmin(fit->jitter_ms, LINE_RTT_MAX_MS)),
                      jitter_dist_names[fit->dist]);
    if (loss > 0)
        writer_printf(&w, ",loss=%g%%", loss);
    if (loss > 0 && loss < 100 && rounded(fit->burst) > loss / (100 - loss))
        writer_printf(&w, ",burst=%g", rounded(fit->burst));
    if (rounded(100 * fit->dup) > 0)
        writer_printf(&w, ",dup=%g%%", rounded(100 * fit->dup));
    return writer_finish(&w);
}
