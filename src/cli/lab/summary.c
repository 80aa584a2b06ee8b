#include "cli/lab/summary.h"

#include "base/text.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { NAME_BYTES = 256 };

#define USE_THE_NAMESPACE "use --hold namespace, or a relay with --server"

static void print_direction(enum direction direction, const struct traffic *traffic)
{
    const char *separator = " (";

    fprintf(stderr, "  %-4s  received %" PRIu64 ", forwarded %" PRIu64 ", dropped %" PRIu64,
            direction_name(direction), traffic->received, traffic->forwarded,
            traffic_dropped(traffic));
    for (enum drop reason = DROP_NONE + 1; reason < DROP_REASONS; reason++) {
        if (traffic->dropped[reason] > 0) {
            fprintf(stderr, "%s%s %" PRIu64, separator, drop_name(reason),
                    traffic->dropped[reason]);
            separator = ", ";
        }
    }
    if (traffic_dropped(traffic) > 0)
        fputs(")", stderr);
    if (traffic->duplicated > 0)
        fprintf(stderr, ", duplicated %" PRIu64, traffic->duplicated);
    if (traffic->corrupted > 0)
        fprintf(stderr, ", corrupted %" PRIu64, traffic->corrupted);
    if (traffic->delays.count > 0)
        fprintf(stderr, ", mean delay %.1f ms",
                (double)traffic->delays.sum_ns / (double)traffic->delays.count / NS_PER_MS);
    fputs("\n", stderr);
}

static void print_link(const struct link_tally *link)
{
    fprintf(stderr, "midlane run: of those, %" PRIu64 " on the link %s\n", link->sessions_opened,
            link->name);
    for (enum direction direction = UP; direction <= DOWN && link->sessions_opened; direction++) {
        fprintf(stderr, "  %s", link->name);
        print_direction(direction, &link->traffic[direction]);
    }
}

static void print_escapes(const struct escapes *escapes)
{
    for (size_t i = 0; i < escapes->count; i++) {
        const struct escape *escape = &escapes->items[i];
        char name[NAME_BYTES];

        text_defuse(name, sizeof name, escape->process.name, strlen(escape->process.name));
        if (escape->process.pid)
            fprintf(stderr, "midlane run: \"%s\" (pid %d) %s\n", name, escape->process.pid,
                    escape->how);
        else
            fprintf(stderr, "midlane run: a process %s\n", escape->how);
    }
}

void summary_print(const struct run_totals *totals, const struct hold *hold,
                   const struct child *child)
{
    bool by_shim = hold->way == HOLD_SHIM;
    char name[NAME_BYTES];

    text_defuse(name, sizeof name, child->name, strlen(child->name));
    /* The shell cannot say so, as it would for a child of its own. */
    if (child->signal && child->signal != SIGINT && child->signal != SIGPIPE)
        fprintf(stderr, "midlane run: \"%s\" was ended by signal %d (%s)\n", name, child->signal,
                strsignal(child->signal));
    if (by_shim && !hold->shim.shim_loaded) {
        fprintf(stderr,
                "midlane run: the shim could not take hold of \"%s\", so nothing was impaired.\n"
                "  It cannot enter a static, Go or set-user-ID binary: " USE_THE_NAMESPACE ".\n",
                name);
    } else if (totals->traffic[UP].received + totals->traffic[DOWN].received == 0) {
        fprintf(stderr, "midlane run: saw no UDP traffic from \"%s\", so nothing was impaired.\n%s",
                name,
                by_shim ? "  If it or a child bypasses the shim, as static and Go binaries "
                          "do, " USE_THE_NAMESPACE ".\n"
                        : "");
    } else {
        fprintf(stderr, "midlane run: %" PRIu64 " session%s, seed %" PRIu64 "\n", totals->sessions,
                totals->sessions == 1 ? "" : "s", totals->seed);
        print_direction(UP, &totals->traffic[UP]);
        print_direction(DOWN, &totals->traffic[DOWN]);
        for (size_t i = 0; i < totals->link_count; i++)
            print_link(&totals->links[i]);
    }
    print_escapes(&hold->escapes);
}

bool summary_passes_strict(const struct run_totals *totals, const struct hold *hold)
{
    if (hold->escapes.count > 0)
        fputs("midlane run: --strict fails, as not every process was on the link\n", stderr);
    else if (totals->sessions == 0)
        fputs("midlane run: --strict fails, as no datagram crossed the link\n", stderr);
    return hold->escapes.count == 0 && totals->sessions > 0;
}
