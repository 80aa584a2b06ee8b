#include "cli/ctl/table.h"

#include "base/json.h"
#include "base/text.h"
#include "base/writer.h"
#include "moderation/name_list.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELL_MAX = 8192, GAP = 2 };

void ctl_table_row(struct ctl_table *table)
{
    if (!table->rows)
        table->rows = json_array();
    json_array_append_new(table->rows, json_array());
}

static size_t width_of(const char *cell)
{
    size_t width = 0;

    for (const char *c = cell; *c; c++)
        width += (*c & 0xc0) != 0x80;
    return width;
}

void ctl_table_text(struct ctl_table *table, const char *text)
{
    json_t *row = json_array_get(table->rows, json_array_size(table->rows) - 1);
    size_t column = json_array_size(row);
    char cell[CELL_MAX] = "-";

    assert(column < CTL_COLUMNS_MAX);
    if (text && *text)
        text_defuse(cell, sizeof cell, text, strlen(text));
    table->widths[column] = MAX(table->widths[column], width_of(cell));
    json_array_append_new(row, json_text(cell));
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
    bool bare = !value || json_is_null(value) || json_is_string(value);
    char *text =
        bare ? NULL : json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

    ctl_table_text(table, bare ? json_string_value(value) : text);
    free(text);
}

void ctl_table_names(struct ctl_table *table, const json_t *names)
{
    char text[2 * NAME_LIST_BYTES];
    struct writer w = writer_of(text, sizeof text);

    for (size_t i = 0; json_is_string(json_array_get(names, i)); i++)
        writer_printf(&w, "%s%s", i ? ", " : "", json_string_value(json_array_get(names, i)));
    ctl_table_text(table, writer_finish(&w));
}

void ctl_table_heading(struct ctl_table *table, const char *const titles[])
{
    ctl_table_row(table);
    while (*titles)
        ctl_table_text(table, *titles++);
}

void ctl_table_print(struct ctl_table *table)
{
    for (size_t r = 0; r < json_array_size(table->rows); r++) {
        const json_t *row = json_array_get(table->rows, r);

        for (size_t i = 0; i < json_array_size(row); i++) {
            const char *cell = json_string_value(json_array_get(row, i));
            bool last = i + 1 == json_array_size(row);

            printf("%s%*s", cell, last ? 0 : (int)(table->widths[i] - width_of(cell) + GAP), "");
        }
        putchar('\n');
    }
    json_decref(table->rows);
}

void ctl_print_text(const char *text)
{
    char safe[CELL_MAX] = "";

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
