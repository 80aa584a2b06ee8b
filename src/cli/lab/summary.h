/* What `midlane run` says when it is over. */
#pragma once

#include "cli/lab/hold.h"

struct run_totals {
    uint64_t seed;
    uint64_t sessions;
    struct traffic traffic[DIRECTIONS];
    struct link_tally links[NAMED_LINKS_MAX];
    size_t link_count;
};

void summary_print(const struct run_totals *totals, const struct hold *hold,
                   const struct child *child);
/* Says why the run fails --strict, or returns true. */
bool summary_passes_strict(const struct run_totals *totals, const struct hold *hold);
