#include "cli/ctl/answer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

json_t *ctl_member(const json_t *object, const char *path)
{
    size_t len = strcspn(path, ".");
    json_t *member = json_object_getn(object, path, len);

    return path[len] ? ctl_member(member, path + len + 1) : member;
}

const char *ctl_text(const json_t *object, const char *path)
{
    const char *text = json_string_value(ctl_member(object, path));

    return text ? text : "";
}

long long ctl_count(const json_t *object, const char *path)
{
    return json_integer_value(ctl_member(object, path));
}

void ctl_print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
}

bool ctl_printed_json(const struct ctl *ctl)
{
    if (ctl->json && ctl->answer.json)
        ctl_print_json(ctl->answer.json);
    else if (ctl->json)
        puts("{}");
    return ctl->json;
}

static void add_members(struct ctl_table *table, json_t *object, const char *prefix)
{
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value) {
        char name[128];

        snprintf(name, sizeof name, "%s%s%s", prefix, *prefix ? "." : "", key);
        if (json_is_object(value)) {
            add_members(table, value, name);
            continue;
        }
        ctl_table_row(table);
        ctl_table_text(table, name);
        ctl_table_value(table, value);
    }
}

bool ctl_print_members(struct ctl *ctl)
{
    struct ctl_table table = { 0 };

    if (ctl_printed_json(ctl))
        return true;
    add_members(&table, ctl->answer.json, "");
    ctl_table_print(&table);
    return true;
}

void ctl_print_table(const json_t *rows, const char *const titles[],
                     void (*add_cells)(struct ctl_table *table, const json_t *object))
{
    bool is_one = json_is_object(rows);
    struct ctl_table table = { 0 };

    ctl_table_heading(&table, titles);
    for (size_t i = 0; i < (is_one ? 1 : json_array_size(rows)); i++) {
        ctl_table_row(&table);
        add_cells(&table, is_one ? rows : json_array_get(rows, i));
    }
    ctl_table_print(&table);
}

bool ctl_print_rows(struct ctl *ctl, const char *const titles[],
                    void (*add_cells)(struct ctl_table *table, const json_t *object))
{
    if (!ctl_printed_json(ctl))
        ctl_print_table(ctl->answer.json, titles, add_cells);
    return true;
}

void ctl_say(const char *format, ...)
{
    char text[CTL_LINK_TEXT_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    ctl_print_text(text);
    putchar('\n');
}

const char *ctl_link_text(const json_t *link, char *out, size_t size)
{
    const char *up = *ctl_text(link, "up") ? ctl_text(link, "up") : "off";
    const char *down = *ctl_text(link, "down") ? ctl_text(link, "down") : "off";
    const char *name = json_is_true(ctl_member(link, "own")) ? "own" : ctl_text(link, "name");
    char own[LINK_NAME_MAX + sizeof " ()"] = "";

    if (*name)
        snprintf(own, sizeof own, " (%s)", name);
    if (strcmp(up, down) == 0)
        snprintf(out, size, "%s%s", up, own);
    else
        snprintf(out, size, "up %s; down %s%s", up, down, own);
    return out;
}
