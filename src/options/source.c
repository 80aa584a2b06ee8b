#include "options/source.h"

#include "base/file.h"
#include "base/text.h"
#include "base/writer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct flag_name flag_name_of(const char *key)
{
    struct flag_name name;

    text_copy(name.text, sizeof name.text, key);
    for (char *c = strchr(name.text, '_'); c; c = strchr(c, '_'))
        *c = '-';
    return name;
}

bool source_blame_key(const struct source *source, const char *key)
{
    text_copy(source->fault->key, sizeof source->fault->key, key);
    return false;
}

bool source_blame(const struct source *source, const char *key, struct toml_place place)
{
    struct fault *fault = source->fault;

    if (key && source->kind == SOURCE_FLAGS)
        error_prefix(fault->err, "--%s: ", flag_name_of(key).text);
    else if (key)
        error_prefix(fault->err, "%s: ", key);
    if (source->kind == SOURCE_FILE) {
        error_prefix(fault->err, "%s:%u:%u: ", source->path, place.line, place.column);
        fault->in_file = true;
    }
    return source_blame_key(source, key ? key : "");
}

bool source_refuse(const struct source *source, const struct toml_value *value, const char *format,
                   ...)
{
    struct error raw;
    va_list args;

    va_start(args, format);
    vsnprintf(raw.text, sizeof raw.text, format, args);
    va_end(args);
    error_set(source->fault->err, "%s", raw.text);
    return source_blame(source, value->key, value->place);
}

bool source_refuse_key(const struct source *source, const struct toml_value *member,
                       const struct nearest *nearest, const char *hint)
{
    struct fault *fault = source->fault;

    if (nearest->best)
        error_set(fault->err, "unknown key \"%.100s\" (did you mean \"%s\"?)", member->key,
                  nearest->best);
    else
        error_set(fault->err, "unknown key \"%.100s\" (%s)", member->key, hint);
    source_blame(source, NULL, member->key_place);
    return source_blame_key(source, member->key);
}

bool source_expect(const struct source *source, const struct toml_value *value, enum toml_type type)
{
    if (value->type != type && !(type == TOML_FLOAT && value->type == TOML_INTEGER))
        return source_refuse(source, value, "expected %s, found %s",
                             type == TOML_BOOLEAN ? "true or false" : toml_type_name(type),
                             toml_type_name(value->type));
    if (type == TOML_STRING && strlen(value->text) != value->len)
        return source_refuse(source, value, "the string holds a NUL (remove the \\u0000)");
    return true;
}

bool source_expect_table(const struct source *source, const struct toml_value *value,
                         const char *const keys[], size_t count)
{
    if (!source_expect(source, value, TOML_TABLE))
        return false;
    TOML_EACH (member, value) {
        struct nearest nearest = { .typed = member->key };
        char hint[128];
        struct writer w = writer_of(hint, sizeof hint);
        bool known = false;

        for (size_t i = 0; i < count && !known; i++)
            known = toml_get(value, keys[i]) == member;
        if (known)
            continue;
        for (size_t i = 0; i < count; i++) {
            nearest_offer(&nearest, keys[i]);
            writer_printf(&w, "%s%s", i == 0 ? "use " : i + 1 == count ? " or " : ", ", keys[i]);
        }
        return source_refuse_key(source, member, &nearest, writer_finish(&w));
    }
    return true;
}

bool source_expect_tables(const struct source *source, const struct toml_value *value, size_t max)
{
    if (!value)
        return true;
    if (value->type != TOML_ARRAY)
        return source_refuse(source, value, "expected an array of tables, found %s (write [[%s]])",
                             toml_type_name(value->type), value->key);
    if (value->count > max)
        return source_refuse(source, value, "%zu of them are more than the limit of %zu",
                             value->count, max);
    TOML_EACH (item, value)
        if (!source_expect(source, item, TOML_TABLE))
            return false;
    return true;
}

const struct toml_value *source_require(const struct source *source, const struct toml_value *table,
                                        const char *key, enum toml_type type)
{
    const struct toml_value *value = toml_get(table, key);

    if (value)
        return source_expect(source, value, type) ? value : NULL;
    source_refuse(source, table, "\"%s\" is missing (set it to %s)", key, toml_type_name(type));
    source_blame_key(source, key);
    return NULL;
}

const char *source_number(const struct source *source, const struct toml_value *value,
                          struct number_text *scratch)
{
    if (value->type == TOML_STRING)
        return source_expect(source, value, TOML_STRING) ? value->text : NULL;
    if (!source_expect(source, value, TOML_FLOAT))
        return NULL;
    if (value->type == TOML_INTEGER)
        snprintf(scratch->text, sizeof scratch->text, "%" PRId64, value->integer);
    else
        snprintf(scratch->text, sizeof scratch->text, "%.15g", value->real);
    return scratch->text;
}

const struct toml_value *source_next(const struct toml_value *list, const struct toml_value *item)
{
    if (list->type != TOML_ARRAY)
        return item ? NULL : list;
    return item ? item->next : list->first;
}

char *source_path(const struct source *source, const char *path)
{
    const char *slash = source->path && path[0] != '/' ? strrchr(source->path, '/') : NULL;
    int folder_len = slash ? (int)(slash - source->path) + 1 : 0;
    char *full;

    if (source->kind == SOURCE_JSON)
        error_set(source->fault->err, "the API takes no setting that names a file (use the config "
                                      "file)");
    else if (!*path)
        error_set(source->fault->err, "\"\" is not a path (name a file or folder)");
    else if (asprintf(&full, "%.*s%s", folder_len, slash ? source->path : "", path) < 0)
        error_no_memory(source->fault->err);
    else
        return full;
    return NULL;
}

static char *read_trace(void *arg, const char *path, size_t max_len, size_t *len, struct error *err)
{
    const struct source *source = arg;
    char *full = source_path(source, path);
    char *text = full ? file_read(full, max_len, len, err) : NULL;

    source->fault->in_file |= !text;
    free(full);
    return text;
}

bool source_link(const struct source *source, const char *text, struct link_spec **spec)
{
    const struct link_spec_files files = { read_trace, (void *)source };
    struct link_spec *parsed;

    if (!link_spec_parse(text, source->kind == SOURCE_JSON ? NULL : &files, &parsed,
                         source->fault->err))
        return false;
    link_spec_unref(*spec);
    *spec = parsed;
    return true;
}

/* Leaves *spec as it is if there is no value. */
static bool read_link(const struct source *source, const struct toml_value *value,
                      struct link_spec **spec)
{
    return !value || (source_expect(source, value, TOML_STRING) &&
                      (source_link(source, value->text, spec) ||
                       source_blame(source, value->key, value->place)));
}

bool source_link_change(const struct source *source, const struct toml_value *table,
                        struct link_change *link)
{
    const struct toml_value *both = toml_get(table, "netem");
    const struct toml_value *up = toml_get(table, "netem_up");
    const struct toml_value *down = toml_get(table, "netem_down");

    if (!read_link(source, both, &link->netem[UP]))
        return false;
    link->netem[DOWN] = link_spec_ref(link->netem[UP]);
    link->changes[UP] = both || up;
    link->changes[DOWN] = both || down;
    return read_link(source, up, &link->netem[UP]) && read_link(source, down, &link->netem[DOWN]);
}
