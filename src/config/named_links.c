#include "config/named_links.h"

#include "base/json.h"
#include "options/types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NULL with the error set. */
static struct named_link *add_link(struct named_links *links, const char *name, struct error *err)
{
    if (links->count == NAMED_LINKS_MAX)
        error_set(err, "there are more links than the limit of %d", NAMED_LINKS_MAX);
    else if (named_links_find(links, name))
        error_set(err, "two links are named \"%s\" (keep one)", name);
    else if (parse_name(name, "-_.", LINK_NAME_MAX, links->items[links->count].name, err))
        return &links->items[links->count++];
    return NULL;
}

static bool read_table(struct route_builder *builder, struct named_links *links,
                       const struct toml_value *table)
{
    static const char *const keys[] = { "name", "clients", "netem", "netem_up", "netem_down" };
    const struct source *source = builder->source;
    const struct toml_value *name;
    struct named_link *link;

    if (!source_expect_table(source, table, keys, ARRAY_LEN(keys)) ||
        !(name = source_require(source, table, "name", TOML_STRING)))
        return false;
    link = add_link(links, name->text, source->fault->err);
    if (!link)
        return source_blame(source, "name", name->place);
    if (!toml_get(table, "clients"))
        return source_require(source, table, "clients", TOML_ARRAY);
    return option_set(builder, &type_ranges, &link->clients, toml_get(table, "clients")) &&
           source_link_change(source, table, &link->link);
}

/* Only the lab's clients can ask for a link by name. A server's get theirs from the file. */
static bool add_flag(struct route_builder *builder, struct named_links *links,
                     const struct named_links *before, const char *text)
{
    struct error *err = builder->source->fault->err;
    const char *colon = strchr(text, ':');
    char name[2 * LINK_NAME_MAX];
    struct named_link *link;

    if (!colon)
        return error_set(err, "\"%.100s\" is not NAME:SPEC (such as alice:delay=80ms)", text);
    snprintf(name, sizeof name, "%.*s", (int)(colon - text), text);
    link = add_link(links, name, err);
    if (!link)
        return false;
    if (builder->route->transport == TRANSPORT_SERVER && !named_links_find(before, name))
        return error_set(err, "the link \"%s\" has no clients (give it a [[link]] in a config)",
                         name);
    if (!source_link(builder->source, colon + 1, &link->link.netem[UP]))
        return false;
    link->link.netem[DOWN] = link_spec_ref(link->link.netem[UP]);
    link->link.changes[UP] = link->link.changes[DOWN] = true;
    return true;
}

/* Gives the file's links, which no route shares yet, the specs that the flags have for some. */
static void lay_over(struct named_links *file, const struct named_links *flags)
{
    for (struct named_link *link = file->items; link < file->items + file->count; link++) {
        const struct named_link *flag = named_links_find(flags, link->name);

        for (size_t d = 0; flag && d < DIRECTIONS; d++) {
            link_spec_unref(link->link.netem[d]);
            link->link.netem[d] = link_spec_ref(flag->link.netem[d]);
            link->link.changes[d] = true;
        }
    }
}

static bool read_links(struct route_builder *builder, void *field, const struct toml_value *list)
{
    const struct source *source = builder->source;
    bool is_flag = source->kind == SOURCE_FLAGS;
    struct named_links *before = *(struct named_links **)field;
    struct named_links *links = calloc(1, sizeof *links);
    bool ok;

    if (!links)
        return error_no_memory(source->fault->err);
    links->refs = 1;
    ok = is_flag || source_expect_tables(source, list, NAMED_LINKS_MAX);
    for (const struct toml_value *item = NULL; ok && (item = source_next(list, item));)
        ok = is_flag ? add_flag(builder, links, before, item->text) ||
                           source_blame(source, list->key, item->place)
                     : read_table(builder, links, item);
    if (is_flag && before) {
        lay_over(before, links);
        named_links_unref(links);
    } else {
        named_links_unref(before);
        *(struct named_links **)field = links;
    }
    return ok;
}

json_t *link_change_json(const struct link_change *change, enum direction direction)
{
    return change->changes[direction] ? json_text(link_spec_text(change->netem[direction]))
                                      : json_null();
}

static json_t *show_links(const void *field)
{
    const struct named_links *links = *(struct named_links *const *)field;
    json_t *list = json_array();

    for (size_t i = 0; i < named_links_count(links); i++) {
        const struct named_link *link = &links->items[i];

        list = json_appended(list, json_pack("{s:s, s:o, s:o, s:o}", "name", link->name, "clients",
                                             type_ranges.show(&link->clients), "netem_up",
                                             link_change_json(&link->link, UP), "netem_down",
                                             link_change_json(&link->link, DOWN)));
    }
    return list;
}

static void clear_links(void *field)
{
    named_links_unref(*(struct named_links **)field);
}

static bool retain_links(void *field)
{
    named_links_ref(*(struct named_links **)field);
    return true;
}

const struct option_type type_named_links = { SHAPE_TABLE, .read = read_links, .clear = clear_links,
                                              .retain = retain_links, .show = show_links };
