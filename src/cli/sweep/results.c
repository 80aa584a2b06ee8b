#include "cli/sweep/results.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/sweep/spec_text.h"
#include "services/picture/page.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELL_WIDTH = 7 };

const struct trial *results_mildest_failure(const struct sweep *sweep)
{
    const struct axis *rows = &sweep->axes[ROWS];
    const struct axis *columns = &sweep->axes[COLUMNS];
    const struct trial *mildest = NULL;
    size_t lowest = SIZE_MAX;

    for (size_t i = 0; i < sweep->count; i++) {
        size_t cell = i / sweep->seeds;
        size_t rank = rows->ranks[cell / columns->count] + columns->ranks[cell % columns->count];

        if (trial_failed(&sweep->trials[i]) && rank < lowest) {
            mildest = &sweep->trials[i];
            lowest = rank;
        }
    }
    return mildest;
}

static struct grid_cell tally(const struct trial trials[], size_t count)
{
    struct grid_cell cell = { 0 };

    for (size_t i = 0; i < count; i++) {
        cell.runs += trials[i].done;
        cell.passed += trial_passed(&trials[i]);
    }
    return cell;
}

static char *summary_of(const struct sweep *sweep)
{
    const struct trial *mildest = results_mildest_failure(sweep);
    struct grid_cell all = tally(sweep->trials, sweep->count);
    const char *stopped = all.runs < sweep->count ? "The sweep was stopped early. " : "";
    char *link;
    char *text;

    if (trial_failed(&sweep->clean))
        return text_printf("The program fails on a clean link, so nothing was swept.");
    if (!mildest)
        return text_printf("%s%u of %zu runs passed, and none failed.", stopped, all.passed,
                           sweep->count);
    link = trial_link(mildest);
    text =
        text_printf("%s%u of %u runs failed.\nThe mildest link that failed: %s (seed %" PRIu64 ")",
                    stopped, all.runs - all.passed, all.runs, link, mildest->seed);
    free(link);
    return text;
}

static char *label_of(const struct axis *axis, size_t i, const char *without_key)
{
    return axis->key ? text_printf("%s=%s", axis->key, axis->values[i])
                     : text_printf("%s", without_key);
}

static int width_of(const struct axis *axis)
{
    size_t width = CELL_WIDTH;

    for (size_t i = 0; axis->key && i < axis->count; i++)
        width = MAX(width, strlen(axis->key) + 1 + strlen(axis->values[i]));
    return (int)width;
}

static void print_table(const struct sweep *sweep)
{
    const struct axis *rows = &sweep->axes[ROWS];
    const struct axis *columns = &sweep->axes[COLUMNS];
    const struct trial *next = sweep->trials;

    printf("\n%*s", width_of(rows), columns->key ? "passed" : "");
    for (size_t column = 0; column < columns->count; column++) {
        char *label = label_of(columns, column, "passed");

        printf("  %*s", width_of(columns), label);
        free(label);
    }
    for (size_t row = 0; row < rows->count; row++) {
        char *label = label_of(rows, row, "link");

        printf("\n%-*s", width_of(rows), label);
        free(label);
        for (size_t column = 0; column < columns->count; column++, next += sweep->seeds) {
            struct grid_cell cell = tally(next, sweep->seeds);
            char text[32] = "-";

            if (cell.runs > 0)
                snprintf(text, sizeof text, "%u/%u", cell.passed, cell.runs);
            printf("  %*s", width_of(columns), text);
        }
    }
    putchar('\n');
}

void results_print(const struct sweep *sweep)
{
    const struct trial *failure =
        trial_failed(&sweep->clean) ? &sweep->clean : results_mildest_failure(sweep);
    char *summary = summary_of(sweep);

    if (failure != &sweep->clean)
        print_table(sweep);
    printf("\n%s\n", summary);
    free(summary);
    if (failure) {
        char *command = trial_command(&sweep->runner, failure);

        printf("Its output: %s\nTo repeat it:\n  %s\n", failure->output, command);
        free(command);
    } else {
        printf("The runs' output: %s\n", sweep->runner.folder);
    }
    fflush(stdout);
}

static json_t *spec_json(const char *spec)
{
    return spec ? json_text(*spec ? spec : "off") : json_null();
}

static json_t *trial_json(const struct sweep *sweep, const struct trial *trial)
{
    char *command;
    json_t *object;

    if (!trial || !trial->done)
        return json_null();
    command = trial_command(&sweep->runner, trial);
    object = json_pack("{s:o, s:o, s:o, s:o, s:b, s:i, s:f, s:o, s:o}", "netem",
                       spec_json(trial->clean ? "" : trial->netem[BOTH_WAYS]), "netem_up",
                       spec_json(trial->netem[UP]), "netem_down", spec_json(trial->netem[DOWN]),
                       "seed", json_count(trial->seed), "passed", trial_passed(trial), "status",
                       trial->status, "seconds", trial->seconds, "output", json_text(trial->output),
                       "command", json_text(command));
    free(command);
    return object;
}

bool results_write_json(const struct sweep *sweep, struct report_file *file, struct error *err)
{
    struct grid_cell all = tally(sweep->trials, sweep->count);
    json_t *runs = json_array();
    json_auto_t *object = NULL;
    char *text;
    bool ok;

    for (size_t i = 0; i < sweep->count; i++)
        if (sweep->trials[i].done)
            runs = json_appended(runs, trial_json(sweep, &sweep->trials[i]));
    object = json_pack("{s:b, s:b, s:o, s:o, s:o, s:O?}", "passed", all.passed == sweep->count,
                       "complete", all.runs == sweep->count, "clean",
                       trial_json(sweep, &sweep->clean), "runs", runs, "mildest_failure",
                       trial_json(sweep, results_mildest_failure(sweep)), "shrink", sweep->shrunk);
    text = json_dumps(object, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    ok = report_file_write(file, text, err);
    free(text);
    return ok;
}

/* Takes over the text. XML cannot hold control characters, so they are spelt out. */
static void put_xml(FILE *out, char *text)
{
    size_t size = strlen(text) * strlen("\\x00") + sizeof "...";
    char *safe = memory_alloc_or_exit(size);

    text_defuse(safe, size, text, strlen(text));
    for (const char *c = safe; *c; c++) {
        if (strchr("<>&\"", *c))
            fprintf(out, "&#%d;", *c);
        else
            fputc(*c, out);
    }
    free(safe);
    free(text);
}

static void put_test_case(FILE *out, const struct sweep *sweep, const struct trial *trial)
{
    fputs("    <testcase classname=\"midlane sweep\" name=\"", out);
    put_xml(out, trial->clean ? text_printf("clean link") : trial_link(trial));
    fprintf(out, ", seed %" PRIu64 "\" time=\"%.3f\">", trial->seed, trial->seconds);
    if (!trial->done) {
        fputs("<skipped/>", out);
    } else if (trial_failed(trial)) {
        fputs("<failure message=\"", out);
        put_xml(out, trial_verdict(trial));
        fputs("\">", out);
        put_xml(out, trial_command(&sweep->runner, trial));
        put_xml(out, text_printf(" # output: %s", trial->output));
        fputs("</failure>", out);
    }
    fputs("</testcase>\n", out);
}

bool results_write_junit(const struct sweep *sweep, struct report_file *file, struct error *err)
{
    struct grid_cell all = tally(sweep->trials, sweep->count);
    /* As in the JSON, the clean run is no case of its own; but its failure must show. */
    bool clean_failed = trial_failed(&sweep->clean);
    char *text = NULL;
    size_t len;
    FILE *out = open_memstream(&text, &len);
    bool ok;

    if (!out)
        return error_no_memory(err);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"midlane sweep\" tests=\"%zu\" failures=\"%u\" errors=\"0\" "
            "skipped=\"%zu\">\n",
            sweep->count + clean_failed, all.runs - all.passed + clean_failed,
            sweep->count - all.runs);
    if (clean_failed)
        put_test_case(out, sweep, &sweep->clean);
    for (size_t i = 0; i < sweep->count; i++)
        put_test_case(out, sweep, &sweep->trials[i]);
    fputs("  </testsuite>\n</testsuites>", out);
    ok = fclose(out) == 0;
    ok = report_file_write(file, ok ? text : NULL, err);
    free(text);
    return ok;
}

static struct grid_axis grid_axis_of(const struct axis *axis)
{
    static const char *const unnamed[] = { "" };

    return (struct grid_axis){ axis->key, axis->key ? (const char *const *)axis->values : unnamed,
                               axis->count };
}

bool results_write_page(const struct sweep *sweep, struct report_file *file, struct error *err)
{
    size_t count = sweep->count / sweep->seeds;
    struct grid_cell *cells = memory_alloc_or_exit(count * sizeof *cells);
    char *summary = summary_of(sweep);
    bool ok;

    for (size_t i = 0; i < count; i++) {
        const struct trial *trials = &sweep->trials[i * sweep->seeds];

        cells[i] = tally(trials, sweep->seeds);
        for (size_t seed = 0; seed < sweep->seeds && !cells[i].command; seed++)
            if (trial_failed(&trials[seed]))
                cells[i].command = trial_command(&sweep->runner, &trials[seed]);
    }
    ok = page_write_sweep(file,
                          &(struct sweep_grid){ grid_axis_of(&sweep->axes[ROWS]),
                                                grid_axis_of(&sweep->axes[COLUMNS]), cells,
                                                summary },
                          err);
    for (size_t i = 0; i < count; i++)
        free((void *)cells[i].command);
    free(cells);
    free(summary);
    return ok;
}
