#include "config/access_lists.h"

#include "base/log.h"
#include "base/range_set.h"
#include "config/defaults.h"
#include "config/options.h"
#include "config/types_access.h"

#include <string.h>
#include <sys/stat.h>

enum { FILE_RANGES_MAX = 4000000 };

static const char *const file_keys[ACCESS_KINDS] = { "allow_file", "deny_file" };
/* It begins with the inline lists, in the order of their kinds. */
static const char *const following_keys[] = { "allow",      "deny",      "exempt",
                                              "allow_file", "deny_file", "deny_reason" };

/* The line is not quoted, since the error of a reload goes to whoever called the API. */
static bool take_range(void *set, char *entry, struct error *err)
{
    struct span span;

    if (!span_parse(entry, &span, err))
        return error_set(err, "the line is not one address or range (such as 192.0.2.1, "
                              "2001:db8::/32 or, lowest first, 192.0.2.10-192.0.2.77; a comment "
                              "begins with # or ;)");
    if (range_set_added(set) == FILE_RANGES_MAX)
        return error_set(err, "there are more ranges than the limit of %d", FILE_RANGES_MAX);
    return range_set_add(set, &span) || error_no_memory(err);
}

const struct list_format range_list_format = { "#;", take_range };

/* The top level, then the routes, and NULL after the last. */
static const struct route_spec *spec_at(const struct config *config, size_t index)
{
    if (index == 0)
        return config->defaults;
    return index <= config->route_count ? config->routes[index - 1] : NULL;
}

static const struct range_file *find_in_list(const struct file_list *list,
                                             const struct range_file *wanted)
{
    for (size_t i = 0; list && i < list->count; i++) {
        const struct range_file *file = &list->files[i];

        if (file->set && file->device == wanted->device && file->inode == wanted->inode)
            return file;
    }
    return NULL;
}

/* The first that was read from the same file, by whatever path. */
static const struct range_file *find_in_config(const struct config *config, enum access_kind kind,
                                               const struct range_file *wanted)
{
    const struct range_file *found = NULL;
    const struct route_spec *spec;

    for (size_t i = 0; !found && (spec = spec_at(config, i)); i++)
        found = find_in_list(spec->access.lists[kind].files, wanted);
    return found;
}

static bool load_file(struct range_file *file, const struct file_list *list,
                      const struct config *config, struct error *err)
{
    const struct range_file *twin;
    struct stat status;

    if (stat(file->path, &status) != 0)
        return error_errno(err, "cannot read \"%s\"", file->path);
    /* A pipe would be empty or silent when a reload reads it again. */
    if (!S_ISREG(status.st_mode))
        return error_set(err, "\"%s\" is not a regular file (save the list to one)", file->path);
    file->device = status.st_dev;
    file->inode = status.st_ino;
    twin = find_in_list(list, file);
    for (enum access_kind kind = 0; !twin && kind < ACCESS_KINDS; kind++)
        twin = find_in_config(config, kind, file);
    file->set = twin ? range_set_ref(twin->set) : range_set_new();
    if (twin)
        return true;
    if (file->set && !list_file_read(file->path, &range_list_format, file->set, err))
        return false;
    return (file->set && range_set_seal(file->set)) || error_no_memory(err);
}

static bool load_written(struct inline_list *list)
{
    bool ok = (list->set = range_set_new()) != NULL;

    for (size_t i = 0; ok && i < list->count; i++)
        ok = range_set_add(list->set, &list->spans[i]);
    return ok && range_set_seal(list->set);
}

const char *access_lists_load(struct route_spec *route, const struct config *config,
                              struct error *err)
{
    for (enum access_kind kind = 0; kind < ACCESS_KINDS; kind++) {
        struct inline_list *written = route->access.lists[kind].written;
        struct file_list *list = route->access.lists[kind].files;

        if (written && !written->set && !load_written(written)) {
            error_no_memory(err);
            return access_kind_name(kind);
        }
        for (size_t i = 0; list && i < list->count; i++)
            if (!list->files[i].set && !load_file(&list->files[i], list, config, err))
                return file_keys[kind];
    }
    return NULL;
}

bool access_lists_have_files(const struct config *config)
{
    const struct route_spec *spec;

    for (size_t i = 0; (spec = spec_at(config, i)); i++)
        if (spec->access.lists[ACCESS_ALLOW].files || spec->access.lists[ACCESS_DENY].files)
            return true;
    return false;
}

static void visit_list(const struct config *config, size_t index, enum access_kind kind,
                       void (*visit)(const struct range_file *file, enum access_kind kind))
{
    const struct file_list *list = spec_at(config, index)->access.lists[kind].files;

    if (!list || (index > 0 && list == config->defaults->access.lists[kind].files))
        return;
    for (size_t i = 0; i < list->count; i++)
        if (find_in_config(config, kind, &list->files[i]) == &list->files[i])
            visit(&list->files[i], kind);
}

void access_lists_visit(const struct config *config,
                        void (*visit)(const struct range_file *file, enum access_kind kind))
{
    for (size_t i = 0; spec_at(config, i); i++)
        for (enum access_kind kind = 0; kind < ACCESS_KINDS; kind++)
            visit_list(config, i, kind, visit);
}

static void warn_if_empty(const struct range_file *file, enum access_kind kind)
{
    if (range_set_added(file->set) == 0)
        log_warn("list has no addresses", FIELD_TEXT("list", access_kind_name(kind)),
                 FIELD_TEXT("file", file->path));
}

void access_lists_warn(const struct config *config)
{
    access_lists_visit(config, warn_if_empty);
    for (size_t i = 0; i < config->route_count; i++) {
        const struct route_spec *route = config->routes[i];

        if (access_is_closed(&route->access) && access_entries(&route->access, ACCESS_ALLOW) == 0)
            log_warn("nobody is served: the allow list is empty", FIELD_TEXT("route", route->name));
    }
}

static void release_lists(struct route_spec *spec)
{
    for (enum access_kind kind = 0; spec->refs == 1 && kind < ACCESS_KINDS; kind++) {
        type_inline_list.clear(&spec->access.lists[kind].written);
        type_file_list.clear(&spec->access.lists[kind].files);
    }
}

void access_lists_release(struct config *config)
{
    release_lists(config->defaults);
    for (size_t i = 0; i < config->route_count; i++)
        release_lists(config->routes[i]);
}

void access_lists_note_own(struct route_spec *route, const struct toml_value *table)
{
    for (size_t i = 0; i < ARRAY_LEN(following_keys); i++)
        if (toml_get(table, following_keys[i]))
            route->access.own_keys |= 1U << i;
}

/*
 * `allow` and `deny` stay as a route inherited them, unless files are in play. Then they must
 * follow, or moving the entries of an allow file into `allow` would open the route to all.
 */
static bool stays(const struct route_spec *route, const struct config *config, size_t key)
{
    if (route->access.own_keys & 1U << key)
        return true;
    return key <= ACCESS_DENY && !route->access.lists[key].files &&
           !config->defaults->access.lists[key].files;
}

/* NULL if the route has caught up with this key, or does not follow it. */
static const struct option_row *lagging(const struct route_spec *route, const struct config *config,
                                        size_t key)
{
    const struct option_row *option = option_find(following_keys[key]);

    if (stays(route, config, key) ||
        memcmp(option_field(option, NULL, route), option_field(option, NULL, config->defaults),
               option->field.size) == 0)
        return NULL;
    return option;
}

bool access_lists_lag(const struct route_spec *route, const struct config *config)
{
    for (size_t i = 0; i < ARRAY_LEN(following_keys); i++)
        if (lagging(route, config, i))
            return true;
    return false;
}

struct route_spec *access_lists_follow(const struct route_spec *route, const struct config *config)
{
    struct route_spec *copy = route_spec_copy(route);

    for (size_t i = 0; copy && i < ARRAY_LEN(following_keys); i++) {
        const struct option_row *option = lagging(route, config, i);
        void *field = option ? option_field(option, NULL, copy) : NULL;

        if (!field)
            continue;
        if (option->type->clear)
            option->type->clear(field);
        memcpy(field, option_field(option, NULL, config->defaults), option->field.size);
        /* These only take a reference, which cannot fail. */
        if (option->type->retain)
            option->type->retain(field);
    }
    return copy;
}
