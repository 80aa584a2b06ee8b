#include "options/option.h"

#include <stdlib.h>
#include <string.h>

bool option_is_flag(const struct option_row *option, enum config_mode mode)
{
    return option->modes & 1U << mode;
}

bool option_is_repeatable(const struct option_row *option)
{
    return option->type->shape == SHAPE_LIST || option->type->shape == SHAPE_TABLE;
}

static bool parse_one(struct route_builder *builder, const struct option_type *type, void *field,
                      const char *text)
{
    struct error *err = builder->source->fault->err;
    size_t index;

    if (type->parse)
        return type->parse(text, field, err);
    if (type->apply)
        return type->apply(builder, field, text, err);
    if (!parse_choice(text, type->choices, type->choice_count, &index, err))
        return false;
    *(unsigned *)field = (unsigned)index;
    return true;
}

/* An empty item is refused: `--allow "$UNSET"` must not come to mean everyone. */
static bool add_items(struct route_builder *builder, const struct option_type *type, void *field,
                      const char *text)
{
    struct error *err = builder->source->fault->err;
    char *copy = strdup(text);
    char *rest = copy;
    bool ok = copy || error_no_memory(err);

    while (ok && rest) {
        char *item = strsep(&rest, ",");
        size_t len;

        item += strspn(item, " \t\n");
        for (len = strlen(item); len > 0 && strchr(" \t\n", item[len - 1]); len--)
            item[len - 1] = 0;
        ok = len > 0 ? parse_one(builder, type, field, item)
                     : error_set(err, "\"%.100s\" has an empty item (write A or A,B)", text);
    }
    free(copy);
    return ok;
}

static bool set_list(struct route_builder *builder, const struct option_type *type, void *field,
                     const struct toml_value *list)
{
    struct error *err = builder->source->fault->err;

    type->clear(field);
    for (const struct toml_value *item = NULL; (item = source_next(list, item));) {
        if (item->type != TOML_STRING || strlen(item->text) != item->len)
            error_set(err, "expected a string or an array of strings, found %s",
                      item->type == TOML_STRING ? "a NUL" : toml_type_name(item->type));
        else if (add_items(builder, type, field, item->text))
            continue;
        return source_blame(builder->source, list->key, item->place);
    }
    return true;
}

/* NULL if the value is not of this shape. */
static const char *text_of(const struct source *source, enum option_shape shape,
                           const struct toml_value *value, struct number_text *scratch)
{
    if (shape == SHAPE_NUMBER)
        return source_number(source, value, scratch);
    if (shape == SHAPE_TEXT || source->kind == SOURCE_FLAGS ||
        (shape == SHAPE_BOOLEAN_OR_TEXT && value->type == TOML_STRING))
        return source_expect(source, value, TOML_STRING) ? value->text : NULL;
    if (!source_expect(source, value, TOML_BOOLEAN))
        return NULL;
    return value->boolean ? "true" : "false";
}

bool option_set(struct route_builder *builder, const struct option_type *type, void *field,
                const struct toml_value *value)
{
    struct number_text scratch;
    const char *text;

    if (type->shape == SHAPE_TABLE)
        return type->read(builder, field, value) || source_blame_key(builder->source, value->key);
    if (type->shape == SHAPE_LIST)
        return set_list(builder, type, field, value);
    text = text_of(builder->source, type->shape, value, &scratch);
    return text && (parse_one(builder, type, field, text) ||
                    source_blame(builder->source, value->key, value->place));
}
