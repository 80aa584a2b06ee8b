#include "cli/ctl/table.h"

#include "base/json.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMNS_MAX = 16, CELL_MAX = 8192, GAP = 2 };

void ctl_table_row(struct ctl_table *table)
{
    if (!table->rows)
        table->rows = json_array();
    table->failed |= json_array_append_new(table->rows, json_array()) != 0;
}

void ctl_table_text(struct ctl_table *table, const char *text)
{
    json_t *row = json_array_get(table->rows, json_array_size(table->rows) - 1);
    char cell[CELL_MAX] = "-";

    if (text && *text)
        text_defuse(cell, sizeof cell, text, strlen(text));
    table->failed |=
        json_array_size(row) == COLUMNS_MAX || json_array_append_new(row, json_text(cell)) != 0;
}

void ctl_table_printf(struct ctl_table *table, const char *format, ...)
{
    char cell[CELL_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(cell, sizeof cell, format, args);
    va_end(args);
    ctl_table_text(table, cell);
}

void ctl_table_value(struct ctl_table *table, const json_t *value)
{
    char *text;

    if (!value || json_is_null(value) || json_is_string(value)) {
        ctl_table_text(table, json_string_value(value));
        return;
    }
    text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    table->failed |= !text;
    ctl_table_text(table, text);
    free(text);
}

void ctl_table_heading(struct ctl_table *table, const char *const titles[])
{
    ctl_table_row(table);
    while (*titles)
        ctl_table_text(table, *titles++);
}

static size_t width_of(const json_t *cell)
{
    size_t width = 0;

    for (const char *c = json_string_value(cell); *c; c++)
        width += (*c & 0xc0) != 0x80;
    return width;
}

static void print_row(const json_t *row, const size_t widths[COLUMNS_MAX])
{
    size_t count = json_array_size(row);

    for (size_t i = 0; i < count; i++) {
        const json_t *cell = json_array_get(row, i);

        printf("%s%*s", json_string_value(cell),
               i + 1 < count ? (int)(widths[i] - width_of(cell) + GAP) : 0, "");
    }
    putchar('\n');
}

bool ctl_table_print(struct ctl_table *table)
{
    size_t count = table->failed ? 0 : json_array_size(table->rows);
    size_t widths[COLUMNS_MAX] = { 0 };

    for (size_t r = 0; r < count; r++) {
        const json_t *row = json_array_get(table->rows, r);

        for (size_t i = 0; i < json_array_size(row); i++)
            widths[i] = MAX(widths[i], width_of(json_array_get(row, i)));
    }
    for (size_t r = 0; r < count; r++)
        print_row(json_array_get(table->rows, r), widths);
    json_decref(table->rows);
    table->rows = NULL;
    return !table->failed;
}

void ctl_print_text(const char *text)
{
    char safe[CELL_MAX] = "";

    if (text)
        text_defuse(safe, sizeof safe, text, strlen(text));
    fputs(safe, stdout);
}

struct ctl_text ctl_age_text(double seconds)
{
    unsigned s = (unsigned)MIN(MAX(seconds, 0), (double)UINT32_MAX);
    struct ctl_text age;

    if (s < 60)
        snprintf(age.text, sizeof age.text, "%us", s);
    else if (s < 3600)
        snprintf(age.text, sizeof age.text, "%um%02us", s / 60, s % 60);
    else if (s < 86400)
        snprintf(age.text, sizeof age.text, "%uh%02um", s / 3600, s / 60 % 60);
    else
        snprintf(age.text, sizeof age.text, "%ud%02uh", s / 86400, s / 3600 % 24);
    return age;
}
