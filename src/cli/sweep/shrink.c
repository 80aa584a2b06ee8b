#include "cli/sweep/shrink.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/writer.h"
#include "cli/sweep/losses.h"
#include "cli/sweep/spec_text.h"
#include "netem/spec.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The answer must fail twice, and its link pass without the losses. A small budget checks once. */
enum { CHECKS = 3, RUNS_FOR_ALL_CHECKS = 10 };

struct suspect {
    enum direction direction;
    uint64_t number;
};

/* Of the suspects: those from `first` up to `end`, or with `others` all but those. */
struct part {
    size_t first;
    size_t end;
    bool others;
};

struct search {
    struct runner *runner;
    const struct trial *failure;
    struct suspect *suspects; /* In order. Losing them all is known to break the program. */
    size_t count;
    uint64_t runs;
    uint64_t max_runs;
    bool cut_short;
};

static const struct part nothing = { 0 };
static const struct part everything = { .others = true };

static bool part_has(struct part part, size_t i)
{
    return (i >= part.first && i < part.end) != part.others;
}

static int compare_suspects(const void *a, const void *b)
{
    const struct suspect *left = a;
    const struct suspect *right = b;

    if (left->direction != right->direction)
        return left->direction == UP ? -1 : 1;
    return (left->number > right->number) - (left->number < right->number);
}

/* What the run's own link lost; NULL unless that is known in full. */
static json_t *read_losses(const struct trial *trial)
{
    json_t *all = json_load_file(trial->losses, 0, NULL);
    json_t *listed = json_object_get(all, "lost");
    json_t *lost = NULL;

    if (listed && json_integer_value(json_object_get(all, "total")) <= LOSSES_MAX)
        lost = json_array();
    for (size_t i = 0; lost && i < json_array_size(listed); i++)
        if (!json_is_true(json_object_get(json_array_get(listed, i), "named_link")))
            json_array_append(lost, json_array_get(listed, i));
    json_decref(all);
    return lost;
}

static uint64_t count_of(const json_t *loss, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(loss, key));
}

static const char *text_of(const json_t *loss, const char *key)
{
    const char *text = json_string_value(json_object_get(loss, key));

    return text ? text : "";
}

/* `drop` holds for every session, so a number that several lost is one suspect. */
static void list_suspects(struct search *search, const json_t *lost)
{
    size_t count = json_array_size(lost);
    struct suspect *suspects = memory_alloc_or_exit((count + 1) * sizeof *suspects);

    for (size_t i = 0; i < count; i++) {
        const json_t *loss = json_array_get(lost, i);
        bool up = strcmp(text_of(loss, "direction"), direction_name(UP)) == 0;

        suspects[i] = (struct suspect){ up ? UP : DOWN, count_of(loss, "number") };
    }
    qsort(suspects, count, sizeof *suspects, compare_suspects);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_suspects(&suspects[i], &suspects[search->count - 1]) != 0)
            suspects[search->count++] = suspects[i];
    search->suspects = suspects;
}

static void write_drops(struct writer *w, const struct search *search, struct part part,
                        enum direction direction)
{
    const struct suspect *suspects = search->suspects;

    for (size_t i = 0; i < search->count; i++) {
        size_t first = i;

        if (!part_has(part, i) || suspects[i].direction != direction)
            continue;
        while (i + 1 < search->count && part_has(part, i + 1) &&
               suspects[i + 1].direction == direction &&
               suspects[i + 1].number == suspects[i].number + 1)
            i++;
        writer_printf(w, "%s%" PRIu64, w->len ? "+" : "", suspects[first].number);
        if (i > first)
            writer_printf(w, "-%" PRIu64, suspects[i].number);
    }
}

/* A preset has a loss of its own, and the keys that choose packets cannot stand alone. */
static void remove_loss(char **spec)
{
    spec_text_set(spec, "loss", spec_text_has(*spec, "preset") ? "0%" : NULL);
    spec_text_set(spec, "burst", NULL);
    if (spec_text_has(*spec, "dup") || spec_text_has(*spec, "corrupt") ||
        spec_text_has(*spec, "reorder"))
        return;
    spec_text_set(spec, "match", NULL);
    spec_text_set(spec, "size", NULL);
    spec_text_set(spec, "count", NULL);
}

/* The failure's link, with these losses in place of its own. False if no spec can list them. */
static bool trial_losing(const struct search *search, struct part part, struct trial *trial)
{
    char *const *netem = search->failure->netem;
    bool ok = true;

    *trial = (struct trial){ .seed = search->failure->seed };
    for (size_t d = 0; d < DIRECTIONS; d++) {
        char *spec = text_printf("%s", netem[d] ? netem[d] : netem[BOTH_WAYS]);
        char drops[LINK_SPEC_MAX_LEN];
        struct writer w = writer_of(drops, sizeof drops);

        write_drops(&w, search, part, (enum direction)d);
        remove_loss(&spec);
        spec_text_set(&spec, "drop", w.len ? writer_finish(&w) : NULL);
        ok = ok && !w.full && spec_text_check(spec, &(struct error){ 0 });
        if (*spec)
            trial->netem[d] = spec;
        else
            free(spec);
    }
    return ok;
}

/* Leaves the trial not `done` if it cannot be run. */
static void run_losing(struct search *search, struct part part, struct trial *trial)
{
    char label[32];

    if (!trial_losing(search, part, trial))
        return;
    snprintf(label, sizeof label, "shrink %" PRIu64, search->runs + 1);
    if (search->runs < search->max_runs && runner_run(search->runner, trial, 1, label))
        search->runs++;
    else
        search->cut_short = true;
}

static bool narrow_to(struct search *search, struct part part)
{
    struct trial trial;
    size_t kept = 0;
    bool breaks;

    run_losing(search, part, &trial);
    breaks = trial_failed(&trial);
    trial_fini(&trial);
    if (!breaks)
        return false;
    for (size_t i = 0; i < search->count; i++)
        if (part_has(part, i))
            search->suspects[kept++] = search->suspects[i];
    search->count = kept;
    return true;
}

static bool narrow_by_parts(struct search *search, size_t parts, bool others)
{
    for (size_t i = 0; i < parts && !search->cut_short; i++)
        if (narrow_to(search, (struct part){ search->count * i / parts,
                                             search->count * (i + 1) / parts, others }))
            return true;
    return false;
}

/*
 * Delta debugging: try each half alone, then leave out ever smaller parts. A finer part is tried
 * alone only while the rest is too long for a spec, as that seldom pays for its run.
 */
static void narrow(struct search *search)
{
    size_t parts = 2;

    while (search->count > 1 && !search->cut_short) {
        parts = MIN(parts, search->count);
        if ((parts == 2 || search->count > DROP_RANGES_MAX) &&
            narrow_by_parts(search, parts, false))
            parts = 2;
        else if (parts > 2 && narrow_by_parts(search, parts, true))
            parts--;
        else if (parts < search->count)
            parts *= 2;
        else
            break;
    }
}

static json_t *conclude(const char *outcome, const char *words)
{
    printf("\n%s\n", words);
    return json_pack("{s:s}", "outcome", outcome);
}

static bool is_repeatable(struct search *search, const struct trial *answer)
{
    struct trial again;
    struct trial spared;
    bool repeatable;

    run_losing(search, everything, &again);
    run_losing(search, nothing, &spared);
    repeatable = trial_failed(answer) && !trial_passed(&again) &&
                 (search->count == 0 || !trial_failed(&spared));
    trial_fini(&again);
    trial_fini(&spared);
    return repeatable;
}

static void print_losses(const json_t *lost)
{
    for (size_t i = 0; i < json_array_size(lost); i++) {
        const json_t *loss = json_array_get(lost, i);

        printf("  %-4s #%" PRIu64 " of session %" PRIu64 ", %" PRIu64 " bytes: %s\n",
               text_of(loss, "direction"), count_of(loss, "number"), count_of(loss, "session"),
               count_of(loss, "bytes"), text_of(loss, "text"));
    }
}

static json_t *present(const struct search *search, const struct trial *answer, bool finished)
{
    json_t *lost = read_losses(answer);
    char *command = trial_command(search->runner, answer);
    json_t *result;

    if (search->count == 0)
        result = conclude("not_loss", "It fails with nothing lost, so loss is not the cause.");
    else if (finished)
        result = conclude("found", "Losing just this breaks it:");
    else
        result =
            conclude("unfinished", "Losing this breaks it. Less may do (raise --shrink-runs):");
    print_losses(lost);
    if (json_array_size(lost) > search->count)
        puts("A number is lost in every session that reaches it; one of them may be enough.");
    printf("Its output: %s\nTo repeat it:\n  %s\n", answer->output, command);
    json_object_set_new(result, "lost", lost);
    json_object_set_new(result, "command", json_text(command));
    free(command);
    return result;
}

static json_t *check(struct search *search)
{
    bool finished = !search->cut_short;
    struct trial answer;
    bool repeatable;
    json_t *result;

    run_losing(search, everything, &answer);
    repeatable = trial_failed(&answer) && is_repeatable(search, &answer);
    if (search->runner->signal || search->runner->broken) {
        char *command = trial_command(search->runner, &answer);

        result = conclude("stopped", "Shrinking was stopped. It had come this far, unchecked:");
        printf("  %s\n", command);
        free(command);
    } else if (!answer.done) {
        result = conclude("too_many", "Cannot shrink: more losses are left than `drop` can list.");
    } else if (!repeatable) {
        result = conclude("not_repeatable",
                          "The program is not repeatable enough to shrink: the same losses gave "
                          "different verdicts.\nHave it send the same datagrams in the same order "
                          "each time, or choose them with `match`.");
    } else {
        result = present(search, &answer, finished);
    }
    trial_fini(&answer);
    return result;
}

json_t *shrink(struct runner *runner, const struct trial *failure, uint64_t max_runs)
{
    struct search search = { .runner = runner, .failure = failure };
    json_t *lost = read_losses(failure);
    json_t *result;

    if (!lost)
        return conclude("too_many", "Cannot shrink: that run lost more packets than it can list, "
                                    "or was killed before it listed them.");
    list_suspects(&search, lost);
    json_decref(lost);
    search.max_runs = max_runs - (max_runs >= RUNS_FOR_ALL_CHECKS ? CHECKS : 1);
    if (search.count > 0 && !narrow_to(&search, nothing))
        narrow(&search);
    search.max_runs = max_runs;
    result = check(&search);
    json_object_set_new(result, "runs", json_count(search.runs));
    free(search.suspects);
    return result;
}
