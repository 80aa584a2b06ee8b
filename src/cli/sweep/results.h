/* A sweep's runs, and the ways in which they are shown. */
#pragma once

#include "cli/sweep/axis.h"
#include "cli/sweep/trial.h"
#include "services/report_file.h"

#include <jansson.h>

enum { ROWS, COLUMNS, AXES };

struct sweep {
    struct runner runner;
    struct axis axes[AXES]; /* One that is not in use has no key, and a count of 1. */
    size_t seeds;
    struct trial clean;
    struct trial *trials; /* By row, then column, then seed. */
    size_t count;
    json_t *shrunk; /* Or NULL. */
};

/* NULL if no run failed. */
const struct trial *results_mildest_failure(const struct sweep *sweep);
void results_print(const struct sweep *sweep);

bool results_write_json(const struct sweep *sweep, struct report_file *file, struct error *err);
bool results_write_junit(const struct sweep *sweep, struct report_file *file, struct error *err);
bool results_write_page(const struct sweep *sweep, struct report_file *file, struct error *err);
