#include "services/picture/page.h"

#include "base/json.h"
#include "services/dashboard/files.h"
#include "services/picture/command_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DIGITS = 6 };

static const char *const styles[] = { "/base.css", "/overview.css", "/report.css" };
/* Each after those that it imports. */
static const char *const scripts[] = { "/dom.js", "/format.js", "/plot.js", "/report.js" };

static const char head[] =
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
    "<title>midlane report</title>\n<style>\n";

/* The scripts become one module, in which their imports have nothing left to do. */
static void add_file(FILE *page, const char *path)
{
    static const char import[] = "import ";
    const struct dashboard_file *file = dashboard_files;

    while (strcmp(file->path, path) != 0)
        file++;
    for (size_t at = 0, len; at < file->len; at += len) {
        const unsigned char *line = file->data + at;
        const unsigned char *end = memchr(line, '\n', file->len - at);

        len = end ? (size_t)(end - line) + 1 : file->len - at;
        if (len < strlen(import) || memcmp(line, import, strlen(import)) != 0)
            fwrite(line, 1, len, page);
    }
}

/* With no "<" in it, no text can end the element. */
static int add_json(const char *text, size_t len, void *page)
{
    for (size_t i = 0; i < len; i++) {
        if (text[i] == '<')
            fputs("\\u003c", page);
        else
            fputc(text[i], page);
    }
    return 0;
}

static void add_page(FILE *page, const json_t *data)
{
    fputs(head, page);
    for (size_t i = 0; i < ARRAY_LEN(styles); i++)
        add_file(page, styles[i]);
    fputs("</style>\n<main id=\"report\"><noscript>This page draws itself with JavaScript."
          "</noscript></main>\n<script id=\"data\" type=\"application/json\">",
          page);
    json_dump_callback(data, add_json, page, JSON_COMPACT | JSON_REAL_PRECISION(DIGITS));
    fputs("</script>\n<script type=\"module\">\n", page);
    for (size_t i = 0; i < ARRAY_LEN(scripts); i++)
        add_file(page, scripts[i]);
    fputs("</script>\n</html>", page);
}

bool page_write(struct report_file *file, json_t *data, struct error *err)
{
    char *text = NULL;
    size_t len;
    FILE *page = open_memstream(&text, &len);
    bool whole = page != NULL;
    bool ok;

    json_object_set_new(data, "version", json_string(MIDLANE_VERSION));
    if (page) {
        add_page(page, data);
        whole = !ferror(page);
        whole &= fclose(page) == 0;
    }
    ok = report_file_write(file, whole ? text : NULL, err);
    free(text);
    json_decref(data);
    return ok;
}

static json_t *axis_json(const struct grid_axis *axis)
{
    json_t *values = json_array();

    for (size_t i = 0; i < axis->count; i++)
        values = json_appended(values, json_text(axis->key ? axis->values[i] : ""));
    return json_pack("{s:o, s:o}", "key", json_text(axis->key ? axis->key : ""), "values", values);
}

bool page_write_sweep(struct report_file *file, const struct sweep_grid *grid, struct error *err)
{
    json_t *cells = json_array();

    for (size_t i = 0; i < grid->rows.count * grid->columns.count; i++) {
        const struct grid_cell *cell = &grid->cells[i];

        cells = json_appended(cells, json_pack("{s:o, s:o, s:o}", "runs", json_count(cell->runs),
                                               "passed", json_count(cell->passed), "command",
                                               json_text(cell->command ? cell->command : "")));
    }
    return page_write(
        file,
        json_pack("{s:o, s:{s:o, s:o, s:o, s:o}}", "command", command_line_json(false, NULL),
                  "sweep", "rows", axis_json(&grid->rows), "columns", axis_json(&grid->columns),
                  "cells", cells, "verdict", json_text(grid->verdict ? grid->verdict : "")),
        err);
}
