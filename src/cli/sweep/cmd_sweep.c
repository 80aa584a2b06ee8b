/* `midlane sweep`: runs a program on a range of links, to find where it breaks. */
#include "cli/sweep/cmd_sweep.h"

#include "base/memory.h"
#include "base/parse.h"
#include "cli/serve.h"
#include "cli/sweep/results.h"
#include "cli/sweep/shrink.h"
#include "cli/sweep/spec_text.h"

#include <stdio.h>
#include <stdlib.h>

enum { RUNS_MAX = 10000, JOBS_MAX = 256 };
enum { AS_JSON, AS_JUNIT, AS_PAGE, REPORTS };

static bool (*const report_writers[REPORTS])(const struct sweep *, struct report_file *,
                                             struct error *) = {
    [AS_JSON] = results_write_json,
    [AS_JUNIT] = results_write_junit,
    [AS_PAGE] = results_write_page,
};

/* The flags as they were typed. */
struct choices {
    const char *netem[TRIAL_SPECS];
    struct flag_values vary;
    const char *seeds;
    const char *first_seed;
    const char *jobs;
    const char *shrink_runs;
    const char *folder;
    const char *reports[REPORTS];
};

static bool read_flags(int argc, char **argv, struct choices *choices, struct runner *runner,
                       int *status)
{
    const struct flag flags[] = {
        { "vary", 0, "KEY=VALUES",
          "A key of the spec, with FROM..TO:STEP or A,B,C. Give it twice for a grid",
          .values = &choices->vary },
        { "netem", 0, "SPEC", "The rest of the link", &choices->netem[BOTH_WAYS] },
        { "netem-up", 0, "SPEC", "From client to server, in place of --netem",
          &choices->netem[UP] },
        { "netem-down", 0, "SPEC", "From server to client, in place of --netem",
          &choices->netem[DOWN] },
        { "link", 0, "NAME:SPEC", "A link, not varied, for processes with MIDLANE_LINK=NAME",
          .values = &runner->links },
        { "scenario", 0, "FILE", "A TOML timeline of changes to the link", &runner->scenario },
        { "seeds", 0, "N", "Runs for each link [default: 3]", &choices->seeds },
        { "netem-seed", 0, "N", "The first seed [default: 1]", &choices->first_seed },
        { "deadline", 0, "SECONDS", "End a run after this long, as a failure", &runner->deadline },
        { "jobs", 'j', "N", "Runs at once, if the program chooses its own ports [default: 1]",
          &choices->jobs },
        { "shrink", 0, NULL, "Find the fewest lost packets that still break the program", NULL,
          &runner->lists_losses },
        { "shrink-runs", 0, "N", "The most runs for --shrink, which it turns on [default: 60]",
          &choices->shrink_runs, &runner->lists_losses },
        { "output", 0, "DIR", "Keep the runs' output here, and not in a temporary folder",
          &choices->folder },
        { "json", 0, "FILE", "Write the results as JSON", &choices->reports[AS_JSON] },
        { "junit", 0, "FILE", "Write them as JUnit XML", &choices->reports[AS_JUNIT] },
        { "report-html", 0, "FILE", "Draw the grid as one page", &choices->reports[AS_PAGE] },
    };
    const struct usage usage = {
        .name = "midlane sweep",
        .synopsis = "[FLAGS] -- PROGRAM [ARGS...]",
        .about =
            "Runs a program under `midlane run --strict`, once for each link and seed, to find\n"
            "where it breaks. A run passes if the program exits with 0.\n",
        .epilogue = "Examples:\n"
                    "  midlane sweep --netem delay=50ms --vary loss=0%..20%:5% -- ./my-test\n"
                    "  midlane sweep --vary preset=wifi,4g,3g --shrink -- ./my-test\n"
                    "\n"
                    "The exit status is 1 if any run failed.\n",
        .flags = flags,
        .flag_count = ARRAY_LEN(flags),
        .min_arguments = 1,
        .max_arguments = SIZE_MAX,
        .runs_program = true,
    };
    struct arguments program;

    if (!flags_parse(&usage, argc, argv, &program, status))
        return false;
    runner->program = program.items;
    return true;
}

static bool read_number(const char *flag, const char *text, uint64_t min, uint64_t max,
                        uint64_t *out, struct error *err)
{
    return parse_number(text, min, max, out, err) || error_prefix(err, "--%s: ", flag);
}

static bool read_axes(struct sweep *sweep, const struct flag_values *vary, struct error *err)
{
    if (vary->count > AXES)
        return error_set(err, "--vary is given %zu times (a grid has two keys)", vary->count);
    for (size_t i = 0; i < AXES; i++) {
        if (i >= vary->count)
            sweep->axes[i].count = 1;
        else if (!axis_parse(&sweep->axes[i], vary->items[i], err))
            return error_prefix(err, "--vary: ");
    }
    return vary->count < AXES || sweep->axes[ROWS].key != sweep->axes[COLUMNS].key ||
           error_set(err, "--vary: %s is varied twice", sweep->axes[ROWS].key);
}

/* Gives the cell's runs the typed spec, with the varied keys at the cell's values. */
static bool plan_cell(struct sweep *sweep, size_t cell, size_t which, const char *typed,
                      struct error *err)
{
    size_t columns = sweep->axes[COLUMNS].count;
    const size_t at[AXES] = { cell / columns, cell % columns };
    char *spec = spec_text_new(typed);
    bool ok;

    for (size_t i = 0; i < AXES; i++)
        if (sweep->axes[i].key)
            spec_text_set(&spec, sweep->axes[i].key, sweep->axes[i].values[at[i]]);
    ok = spec_text_check(spec, err) || error_prefix(err, "the link \"%.100s\": ", spec);
    for (size_t seed = 0; seed < sweep->seeds; seed++)
        sweep->trials[cell * sweep->seeds + seed].netem[which] = text_printf("%s", spec);
    free(spec);
    return ok;
}

static bool plan(struct sweep *sweep, const struct choices *choices, struct error *err)
{
    uint64_t seeds;
    uint64_t first_seed;
    size_t cells;

    if (!read_number("seeds", choices->seeds, 1, RUNS_MAX, &seeds, err) ||
        !read_number("netem-seed", choices->first_seed, 0, UINT32_MAX, &first_seed, err) ||
        !read_number("jobs", choices->jobs, 1, JOBS_MAX, &sweep->runner.jobs, err) ||
        !read_axes(sweep, &choices->vary, err))
        return false;
    if (!choices->vary.count && !*choices->netem[BOTH_WAYS] && !choices->netem[UP] &&
        !choices->netem[DOWN] && !sweep->runner.links.count && !sweep->runner.scenario)
        return error_set(err,
                         "there is nothing to sweep (add --vary, as in --vary loss=0%%..20%%:5%%)");
    if (sweep->runner.lists_losses && sweep->runner.scenario)
        return error_set(err, "--shrink cannot choose what the steps of a --scenario lose");
    cells = sweep->axes[ROWS].count * sweep->axes[COLUMNS].count;
    if (cells * seeds > RUNS_MAX)
        return error_set(err, "that is more than %d runs (use fewer values or seeds)", RUNS_MAX);
    sweep->seeds = (size_t)seeds;
    sweep->count = cells * sweep->seeds;
    sweep->clean = (struct trial){ .seed = first_seed, .clean = true };
    sweep->trials = memory_alloc_or_exit(sweep->count * sizeof *sweep->trials);
    for (size_t i = 0; i < sweep->count; i++)
        sweep->trials[i] = (struct trial){ .seed = first_seed + i % sweep->seeds };
    for (size_t cell = 0; cell < cells; cell++)
        for (size_t which = 0; which < TRIAL_SPECS; which++)
            if (choices->netem[which] && !plan_cell(sweep, cell, which, choices->netem[which], err))
                return false;
    return true;
}

static int run_all(struct sweep *sweep, uint64_t shrink_runs)
{
    struct runner *runner = &sweep->runner;
    bool complete = runner_run(runner, &sweep->clean, 1, "clean") && trial_passed(&sweep->clean) &&
                    runner_run(runner, sweep->trials, sweep->count, NULL);
    const struct trial *failure = results_mildest_failure(sweep);

    results_print(sweep);
    if (complete && failure && runner->lists_losses)
        sweep->shrunk = shrink(runner, failure, shrink_runs);
    return complete && !failure ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_and_report(struct sweep *sweep, const struct choices *choices, uint64_t shrink_runs)
{
    struct report_file files[REPORTS];
    struct error err;
    bool ready = true;
    int status;

    for (size_t i = 0; i < REPORTS; i++) {
        files[i] = (struct report_file){ .fd = -1 };
        if (ready && choices->reports[i])
            ready = report_file_open(&files[i], choices->reports[i], &err);
    }
    ready = ready && runner_open(&sweep->runner, choices->folder, &err);
    for (size_t i = 0; ready && i < REPORTS; i++)
        ready = !choices->reports[i] || report_file_start(&files[i], &err);
    status = ready ? run_all(sweep, shrink_runs) : fail(EXIT_FAILURE, &err);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        error_errno(&err, "cannot write to stdout");
        status = fail(EXIT_FAILURE, &err);
    }
    for (size_t i = 0; i < REPORTS; i++) {
        if (ready && choices->reports[i] && !report_writers[i](sweep, &files[i], &err))
            status = fail(EXIT_FAILURE, &err);
        report_file_close(&files[i]);
    }
    return status;
}

int cmd_sweep(int argc, char **argv)
{
    struct choices choices = {
        .netem[BOTH_WAYS] = "", .seeds = "3", .first_seed = "1", .jobs = "1", .shrink_runs = "60"
    };
    struct sweep sweep = { 0 };
    uint64_t shrink_runs;
    struct error err;
    int status;

    if (!read_flags(argc, argv, &choices, &sweep.runner, &status))
        return status;
    if (!read_number("shrink-runs", choices.shrink_runs, 1, RUNS_MAX, &shrink_runs, &err) ||
        !plan(&sweep, &choices, &err))
        status = fail(EXIT_USAGE, &err);
    else if ((status = runner_check(&sweep.runner, sweep.trials)) == EXIT_SUCCESS)
        status = run_and_report(&sweep, &choices, shrink_runs);
    for (size_t i = 0; i < sweep.count; i++)
        trial_fini(&sweep.trials[i]);
    for (size_t i = 0; i < AXES; i++)
        axis_fini(&sweep.axes[i]);
    trial_fini(&sweep.clean);
    free(sweep.trials);
    json_decref(sweep.shrunk);
    runner_close(&sweep.runner);
    return status;
}
