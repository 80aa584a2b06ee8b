/* The kinds of value that any row may take: one parser for each. */
#pragma once

#include "options/option.h"

enum { RANGES_MAX = 4096 };

extern const struct option_type type_switch, type_negated, type_seconds, type_session_cap, type_cap,
    type_days, type_port, type_size, type_path, type_path_or_off, type_ranges;

/* For those who write a type of their own. */

bool parse_boolean(const char *text, void *flag, struct error *err);
/* Letters, digits and these marks, up to `max` of them. Fills `max` + 1 bytes of `out`. */
bool parse_name(const char *text, const char *marks, size_t max, char *out, struct error *err);
json_t *type_show_name(const void *field);
/* Of a uint32_t. */
json_t *type_show_count(const void *field);
/* `clear` and `same` for a field that points to a string, or is NULL. */
void type_clear_text(void *field);
bool type_same_text(const void *field, const void *other);
/* For `retain`: a copy of the bytes, or NULL if there are none or memory is short. */
void *type_duplicate(const void *bytes, size_t len);
