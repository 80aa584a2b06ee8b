/* midlane fit: a player's ping or mtr log, as a link spec or a scenario. */
#include "cli/lab/cmd_fit.h"

#include "base/file.h"
#include "base/parse.h"
#include "cli/flags/flags.h"
#include "cli/serve.h"
#include "config/scenario_file.h"
#include "netem/fit/fit.h"
#include "netem/fit/timeline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A fit that misses by less than this share of the mean round trip, or than ping's rounding. */
#define CLOSE_SHARE 0.05
#define CLOSE_MS 0.5
enum { OUTAGE_S = 5 };

static void print_quantiles(const char *label, const double ms[FIT_QUANTILES])
{
    fprintf(stderr, "  %-14s", label);
    for (size_t i = 0; i < FIT_QUANTILES; i++)
        fprintf(stderr, " %8.1f", ms[i]);
    fputs("\n", stderr);
}

static void print_match(const struct line *line, const struct fit *fit)
{
    bool is_close = fit->miss_ms <= fmax(CLOSE_SHARE * line->mean_ms, CLOSE_MS);

    fprintf(stderr,
            "midlane fit: %zu probes, %.1f %% lost; round trips of %.1f to %.1f ms, mean %.1f ms\n"
            "  round trip, ms",
            line->sent, 100 * line->loss, line->best_ms, line->worst_ms, line->mean_ms);
    for (size_t i = 0; i < FIT_QUANTILES; i++)
        fprintf(stderr, " %6.0f %%", 100 * fit_quantiles[i]);
    fputs("\n", stderr);
    if (line->probes)
        print_quantiles("in the log", fit->log_ms);
    print_quantiles("with the spec", fit->link_ms);
    if (line->probes)
        fprintf(stderr, "  A %s match: round trips are off by %.1f ms on average.\n",
                is_close ? "close" : "poor", fit->miss_ms);
    else
        fputs("  A rough match: mtr keeps no samples, so the shape is a guess and bursts are "
              "unknown.\n",
              stderr);
    if (line->silent_hops)
        fputs("  The last hop never answered, so this is the line to the last one that did.\n",
              stderr);
    if (line->probes && (!is_close || (double)fit->longest_loss * line->interval_s >= OUTAGE_S))
        fputs("  The line changes over time, which --scenario follows and one spec cannot.\n",
              stderr);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool write_scenario(const struct line *line, const char *path, struct error *err)
{
    FILE *out;
    bool ok;

    if (!line->probes)
        return error_set(err, "--scenario needs ping's output: mtr's report has no timeline");
    out = fopen(path, "we");
    ok = out != NULL;
    if (out) {
        /* So that the file stays within the size that a scenario may have, too. */
        fit_write_scenario(line, SCENARIO_STEPS_MAX / 2, out);
        ok = !ferror(out);
        ok &= fclose(out) == 0;
    }
    return ok || error_errno(err, "cannot write the scenario \"%s\"", path);
}

static bool fit_file(const char *path, const char *scenario, uint64_t interval_ns,
                     struct error *err)
{
    const char *source = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    struct line line = { 0 };
    struct fit fit;
    char spec[FIT_SPEC_BYTES];
    size_t len;
    char *text = file_read(source, LINE_LOG_MAX_BYTES, &len, err);
    bool ok = text && (line_read(text, len, &line, err) || error_prefix(err, "%s: ", path));

    if (interval_ns)
        line.interval_s = (double)interval_ns / NS_PER_S;
    if (ok && scenario && is_same_file(source, scenario))
        ok = error_set(err, "--scenario \"%s\" would overwrite the log", scenario);
    if (ok && !fit_line(&line, &fit)) {
        error_no_memory(err);
        ok = false;
    }
    if (ok && (ok = !scenario || write_scenario(&line, scenario, err))) {
        print_match(&line, &fit);
        puts(fit_spec(&fit, spec));
    }
    line_fini(&line);
    free(text);
    return ok;
}

int cmd_fit(int argc, char **argv)
{
    const char *scenario = NULL;
    const char *interval = NULL;
    const struct flag flags[] = {
        { "scenario", 0, "FILE",
          "Also write a timeline that follows the log, spikes and outages "
          "included",
          &scenario },
        { "interval", 0, "SECONDS",
          "The time between probes, if it is not 1 and the log does not "
          "say",
          &interval },
    };
    const struct usage usage = {
        .name = "midlane fit",
        .synopsis = "[FLAGS] FILE",
        .about =
            "Prints the link spec that comes nearest to a player's line. FILE is the output of\n"
            "ping from Linux, macOS or Windows, or a report from mtr; - is standard input.\n",
        .epilogue = "Examples:\n"
                    "  midlane run --netem \"$(midlane fit ping.txt)\" -- ./my-game\n"
                    "  midlane fit ping.txt --scenario line.toml\n",
        .flags = flags,
        .flag_count = ARRAY_LEN(flags),
        .min_arguments = 1,
        .max_arguments = 1,
    };
    struct arguments arguments;
    uint64_t interval_ns = 0;
    struct error err;
    int status;

    if (!flags_parse(&usage, argc, argv, &arguments, &status))
        return status;
    if (interval && (!parse_duration(interval, NS_PER_S, &interval_ns, &err) ||
                     !(interval_ns || error_set(&err, "\"%s\" must be more than 0", interval))))
        return flags_refuse("interval", &err);
    return fit_file(arguments.items[0], scenario, interval_ns, &err) ? EXIT_SUCCESS
                                                                     : fail(EXIT_FAILURE, &err);
}
