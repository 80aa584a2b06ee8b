/* The page of --report-html: one file, with the dashboard's styles and chart code in it. */
#pragma once

#include "services/report_file.h"

#include <jansson.h>

struct grid_cell {
    unsigned runs; /* 0 if the sweep ended before it. */
    unsigned passed;
    const char *command; /* Repeats a run that failed; may be NULL. */
};

struct grid_axis {
    const char *key; /* NULL for the columns of a sweep over one key, whose count is 1. */
    const char *const *values;
    size_t count;
};

struct sweep_grid {
    struct grid_axis rows;
    struct grid_axis columns;
    const struct grid_cell *cells; /* Row by row. */
    const char *verdict;           /* Text to stand above the grid; may be NULL. */
};

/* Both need a file that has been started. */
bool page_write_sweep(struct report_file *file, const struct sweep_grid *grid, struct error *err);
/* Takes over `data`, which report.js describes. */
bool page_write(struct report_file *file, json_t *data, struct error *err);
