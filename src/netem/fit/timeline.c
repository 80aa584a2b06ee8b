/* A ping log as a scenario: a step for each stretch in which the line stays the same. */
#include "netem/fit/timeline.h"

#include <math.h>

/* Fewer losses in a row are taken for chance, and spread over all steps. */
enum { OUTAGE_PROBES = 3 };

struct plan {
    const struct line *line;
    double tolerance_ms;
    size_t outage_probes;
    double loss;
};

struct stretch {
    size_t end;
    double seconds;
    double replies;
    double sum;
    double squares;
};

static size_t losses_from(const struct line *line, size_t start)
{
    size_t end = start;

    while (end < line->sent && line->probes[end] < 0)
        end++;
    return end - start;
}

/* The usual change from one reply to the next. The second round leaves the spikes out. */
static double usual_change_ms(const struct line *line)
{
    double usual = INFINITY;

    for (int round = 0; round < 2; round++) {
        double sum = 0;
        double count = 0;

        for (size_t i = 1; i < line->sent; i++) {
            double change = fabs(line->probes[i] - line->probes[i - 1]);

            if (line->probes[i] >= 0 && line->probes[i - 1] >= 0 && change <= 3 * usual) {
                sum += change;
                count++;
            }
        }
        usual = sum / fmax(count, 1);
    }
    return usual;
}

/* An outage has no replies. */
static struct stretch stretch_from(const struct plan *plan, size_t start)
{
    const struct line *line = plan->line;
    struct stretch stretch = { start };

    while (stretch.end < line->sent) {
        size_t lost = losses_from(line, stretch.end);
        double ms = line->probes[stretch.end];

        if (stretch.replies > 0 &&
            (lost ? lost >= plan->outage_probes
                  : fabs(ms - stretch.sum / stretch.replies) > plan->tolerance_ms))
            break;
        stretch.end += MAX(lost, 1);
        stretch.seconds +=
            lost ? (double)lost * fmax(line->timeout_s, line->interval_s) : line->interval_s;
        if (lost >= plan->outage_probes)
            break;
        if (!lost) {
            stretch.replies++;
            stretch.sum += ms;
            stretch.squares += ms * ms;
        }
    }
    return stretch;
}

/* Returns the number of steps. */
static size_t survey(struct plan *plan)
{
    double probes = 0;
    double replies = 0;
    size_t steps = 0;

    for (size_t at = 0; at < plan->line->sent; steps++) {
        struct stretch stretch = stretch_from(plan, at);

        probes += stretch.replies > 0 ? (double)(stretch.end - at) : 0;
        replies += stretch.replies;
        at = stretch.end;
    }
    plan->loss = fit_one_way_loss(1 - replies / fmax(probes, 1));
    return steps;
}

static const char *spec_of(const struct plan *plan, const struct stretch *stretch,
                           char out[FIT_SPEC_BYTES])
{
    double mean = stretch->sum / fmax(stretch->replies, 1);
    double variance = fmax(stretch->squares / fmax(stretch->replies, 1) - mean * mean, 0);

    if (stretch->replies == 0)
        return "loss=100%";
    return fit_spec(&(struct fit){ mean / 2, sqrt(variance / 2), DIST_NORMAL, plan->loss }, out);
}

void fit_write_scenario(const struct line *line, size_t steps_max, FILE *out)
{
    struct plan plan = { line, fmax(4 * usual_change_ms(line), 4), OUTAGE_PROBES };
    double seconds = 0;

    for (; survey(&plan) > steps_max; plan.outage_probes++)
        plan.tolerance_ms *= 1.5;
    fputs("# A player's line, from midlane fit.\nstart = \"first-packet\"\n", out);
    for (size_t at = 0; at < line->sent;) {
        struct stretch stretch = stretch_from(&plan, at);
        char spec[FIT_SPEC_BYTES];

        fprintf(out, "\n[[step]]\nat = \"%.3fs\"\nnetem = \"%s\"\n", seconds,
                spec_of(&plan, &stretch, spec));
        seconds += fmax(stretch.seconds, 0.002);
        at = stretch.end;
    }
}
