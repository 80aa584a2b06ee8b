/* Columns for a terminal. Every cell is defused, since it may hold a player's text. */
#pragma once

#include "base/common.h"

#include <jansson.h>

enum { CTL_COLUMNS_MAX = 16 };

/* Starts zeroed. The first row is the heading. */
struct ctl_table {
    json_t *rows;
    size_t widths[CTL_COLUMNS_MAX];
};

struct ctl_text {
    char text[48];
};

void ctl_table_row(struct ctl_table *table);
/* NULL and "" are shown as "-". Put text of unknown width last, where it misaligns nothing. */
void ctl_table_text(struct ctl_table *table, const char *text);
void ctl_table_printf(struct ctl_table *table, const char *format, ...) PRINTF_LIKE(2);
/* Strings bare, and anything else as JSON. */
void ctl_table_value(struct ctl_table *table, const json_t *value);
/* An array of players' names. */
void ctl_table_names(struct ctl_table *table, const json_t *names);
/* A row from a list that ends with NULL. */
void ctl_table_heading(struct ctl_table *table, const char *const titles[]);
/* Prints it and frees it. */
void ctl_table_print(struct ctl_table *table);

/* Defused, and without a newline. */
void ctl_print_text(const char *text);
/* "42s", "3m07s", "5h12m" or "2d04h" */
struct ctl_text ctl_age_text(double seconds);
