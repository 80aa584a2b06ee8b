#include "config/types_access.h"

#include "base/array.h"
#include "base/json.h"
#include "base/range_set.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A list is cleared before its first item, so one that grows is never a shared one. */
static bool add_span(const char *text, void *field, struct error *err)
{
    struct inline_list **at = field;
    struct inline_list *list = *at;
    struct span span;

    if (!span_parse(text, &span, err))
        return false;
    if (!list) {
        list = *at = calloc_or_error(sizeof *list, err);
        if (!list)
            return false;
        atomic_init(&list->refs, 1);
    }
    if (!ARRAY_RESERVE(list->spans, list->room, list->count + 1))
        return error_no_memory(err);
    list->spans[list->count++] = span;
    return true;
}

static void clear_spans(void *field)
{
    struct inline_list **at = field;
    struct inline_list *list = *at;

    *at = NULL;
    if (!list || --list->refs > 0)
        return;
    range_set_unref(list->set);
    free(list->spans);
    free(list);
}

static bool retain_spans(void *field)
{
    struct inline_list *list = *(struct inline_list **)field;

    if (list)
        list->refs++;
    return true;
}

static json_t *show_spans(const void *field)
{
    const struct inline_list *list = *(struct inline_list *const *)field;
    json_t *array = json_array();

    for (size_t i = 0; list && i < list->count; i++)
        array = json_appended(array, json_text(span_text(&list->spans[i]).text));
    return array;
}

const struct option_type type_inline_list = { SHAPE_LIST, add_span, .clear = clear_spans,
                                              .retain = retain_spans, .show = show_spans };

static bool add_path(struct route_builder *builder, void *field, const char *text,
                     struct error *err)
{
    struct file_list **at = field;
    struct file_list *list = *at;
    char *path;

    if (!list) {
        list = *at = calloc_or_error(sizeof *list, err);
        if (!list)
            return false;
        atomic_init(&list->refs, 1);
    }
    if (list->count == LIST_FILES_MAX)
        return error_set(err, "there are more files than the limit of %d (join some)",
                         LIST_FILES_MAX);
    path = source_path(builder->source, text);
    if (path)
        list->files[list->count++].path = path;
    return path != NULL;
}

static void clear_paths(void *field)
{
    struct file_list **at = field;
    struct file_list *list = *at;

    *at = NULL;
    if (!list || --list->refs > 0)
        return;
    for (size_t i = 0; i < list->count; i++) {
        range_set_unref(list->files[i].set);
        free(list->files[i].path);
    }
    free(list);
}

static bool retain_paths(void *field)
{
    struct file_list *list = *(struct file_list **)field;

    if (list)
        list->refs++;
    return true;
}

static json_t *show_paths(const void *field)
{
    const struct file_list *list = *(struct file_list *const *)field;
    json_t *array = json_array();

    for (size_t i = 0; list && i < list->count; i++)
        array = json_appended(array, json_text(list->files[i].path));
    return array;
}

const struct option_type type_file_list = { SHAPE_LIST, .apply = add_path, .clear = clear_paths,
                                            .retain = retain_paths, .show = show_paths };

static bool parse_reason(const char *text, void *field, struct error *err)
{
    size_t len = strlen(text);

    if (len > REASON_MAX)
        return error_set(err, "the text is longer than the limit of %d bytes", REASON_MAX);
    if (!utf8_valid(text, len))
        return error_set(err, "\"%.100s\" is not UTF-8", text);
    for (size_t i = 0; i < len; i++)
        if (iscntrl((unsigned char)text[i]))
            return error_set(err, "\"%.100s\" holds a control character (write one line)", text);
    memset(field, 0, REASON_MAX + 1);
    memcpy(field, text, len + 1);
    return true;
}

static json_t *show_reason(const void *field)
{
    return *(const char *)field ? json_text(field) : json_null();
}

const struct option_type type_deny_reason = { SHAPE_TEXT, parse_reason, .show = show_reason };
