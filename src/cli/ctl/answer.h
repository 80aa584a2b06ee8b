/* Reads the admin API's answers, and prints them. */
#pragma once

#include "cli/ctl/ctl.h"
#include "cli/ctl/table.h"

enum { CTL_LINK_TEXT_SIZE = 2 * LINK_SPEC_MAX_LEN + 32 };

/* A member by a path such as "status.link.up". NULL, "" or 0 if it is absent. */
json_t *ctl_member(const json_t *object, const char *path);
const char *ctl_text(const json_t *object, const char *path);
long long ctl_count(const json_t *object, const char *path);

/* "off", one spec for both directions, or each direction's. Returns `out`. */
const char *ctl_link_text(const json_t *link, char *out, size_t size);

/* With --json, prints the last answer and returns true. */
bool ctl_printed_json(const struct ctl *ctl);
/* One line, with nothing in it that could act on a terminal. */
void ctl_print_json(const json_t *value);
/* The last answer, an object, as one line for each value in it; or as JSON with --json. */
bool ctl_print_members(struct ctl *ctl);
/* The last answer, one object or an array of them, as a row for each; or as JSON with --json. */
bool ctl_print_rows(struct ctl *ctl, const char *const titles[],
                    void (*add_cells)(struct ctl_table *table, const json_t *object));
/* The same table, of any object or array. */
void ctl_print_table(const json_t *rows, const char *const titles[],
                     void (*add_cells)(struct ctl_table *table, const json_t *object));
/* One defused line on stdout. */
void ctl_say(const char *format, ...) PRINTF_LIKE(1);
