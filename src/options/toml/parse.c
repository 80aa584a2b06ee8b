#include "options/toml/parse.h"

#include "base/file.h"
#include "base/text.h"
#include "options/toml/scalar.h"

#include <stdlib.h>

#define BARE_KEY_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"

static bool read_value(struct scanner *s, struct toml_value *value);

/* Takes what toml_put() or toml_append() returned, and holds it to the limits. */
static struct toml_value *admit(struct scanner *s, struct toml_value *added, struct toml_place at)
{
    if (added && added->depth <= TOML_MAX_DEPTH) {
        added->place = at;
        added->key_place = at;
        return added;
    }
    s->place = at;
    if (added)
        error_set(s->err, "values are nested deeper than the limit of %d", TOML_MAX_DEPTH);
    else
        error_no_memory(s->err);
    return NULL;
}

/* One part of a dotted key: the member it names, which is made if it is new. */
struct key_part {
    struct toml_value *value;
    struct toml_place place;
    bool is_new;
    bool is_last;
};

static bool read_key_part(struct scanner *s, struct toml_value *table, struct key_part *part)
{
    scan_blanks(s);
    *part = (struct key_part){ .place = s->place };
    if (scan_peek(s, 0) == '"' || scan_peek(s, 0) == '\'') {
        if (!scan_string(s, false))
            return false;
    } else {
        scan_word(s, BARE_KEY_CHARACTERS);
        if (s->token_len == 0) {
            scan_expected(s, "a key");
            return false;
        }
    }
    scan_blanks(s);
    part->is_last = !scan_match(s, ".");
    part->value = toml_find(table, s->token, s->token_len);
    part->is_new = !part->value;
    if (part->is_new)
        part->value = admit(s, toml_put(table, s->token, s->token_len), part->place);
    return part->value != NULL;
}

static bool refuse_redefinition(struct scanner *s, const struct key_part *part)
{
    s->place = part->place;
    return error_set(s->err, "\"%.100s\" is already defined, on line %u", part->value->key,
                     part->value->key_place.line);
}

static bool read_pair(struct scanner *s, struct toml_value *table)
{
    struct key_part part;

    for (;; table = part.value) {
        if (!read_key_part(s, table, &part))
            return false;
        if (part.is_last)
            break;
        if (!part.is_new && part.value->origin != TOML_BY_DOTTED_KEY &&
            part.value->origin != TOML_IMPLIED)
            return refuse_redefinition(s, &part);
        part.value->origin = TOML_BY_DOTTED_KEY;
    }
    if (!part.is_new)
        return refuse_redefinition(s, &part);
    if (!scan_match(s, "="))
        return scan_expected(s, "'=' after the key");
    scan_blanks(s);
    return read_value(s, part.value);
}

static void skip_empty_lines(struct scanner *s)
{
    do
        scan_comment(s);
    while (scan_newline(s));
}

static bool read_array(struct scanner *s, struct toml_value *array)
{
    array->type = TOML_ARRAY;
    do {
        struct toml_value *item;

        skip_empty_lines(s);
        if (scan_peek(s, 0) == ']')
            break;
        item = admit(s, toml_append(array), s->place);
        if (!item || !read_value(s, item))
            return false;
        skip_empty_lines(s);
    } while (scan_match(s, ","));
    return scan_match(s, "]") || scan_expected(s, "',' or ']'");
}

static bool read_inline_table(struct scanner *s, struct toml_value *table)
{
    scan_blanks(s);
    if (scan_match(s, "}"))
        return true;
    do {
        if (!read_pair(s, table))
            return false;
        scan_blanks(s);
    } while (scan_match(s, ","));
    return scan_match(s, "}") || scan_expected(s, "',' or '}'");
}

static bool read_value(struct scanner *s, struct toml_value *value)
{
    value->place = s->place;
    if (scan_match(s, "["))
        return read_array(s, value);
    if (scan_match(s, "{"))
        return read_inline_table(s, value);
    if (scan_peek(s, 0) != '"' && scan_peek(s, 0) != '\'')
        return scan_scalar(s, value);
    return scan_string(s, true) &&
           (toml_set_text(value, s->token, s->token_len) || error_no_memory(s->err));
}

/* Follows a header's key to its last part, through the latest table of any [[array]] on the way. */
static bool read_header_key(struct scanner *s, struct toml_value *table, struct key_part *part)
{
    while (read_key_part(s, table, part)) {
        if (part->is_last)
            return true;
        if (part->is_new)
            part->value->origin = TOML_IMPLIED;
        if (part->value->origin == TOML_WRITTEN_WHOLE)
            return refuse_redefinition(s, part);
        table = part->value->type == TOML_ARRAY ? part->value->last : part->value;
    }
    return false;
}

/* Sets *section to the table that the pairs after the header go into. */
static bool read_header(struct scanner *s, struct toml_value *root, struct toml_value **section)
{
    const struct toml_place start = s->place;
    bool is_array = scan_match(s, "[[");
    struct toml_value *table;
    struct key_part part;

    scan_skip(s, is_array ? 0 : 1);
    if (!read_header_key(s, root, &part))
        return false;
    table = part.value;
    if (!part.is_new && (is_array ? table->type != TOML_ARRAY || table->origin != TOML_BY_HEADER
                                  : table->origin != TOML_IMPLIED))
        return refuse_redefinition(s, &part);
    if (is_array) {
        table->type = TOML_ARRAY;
        table->origin = TOML_BY_HEADER;
        table = admit(s, toml_append(table), start);
        if (!table)
            return false;
    }
    table->origin = TOML_BY_HEADER;
    table->place = start;
    *section = table;
    return scan_match(s, is_array ? "]]" : "]") || scan_expected(s, is_array ? "']]'" : "']'");
}

static bool read_document(struct scanner *s, struct toml_value *root)
{
    struct toml_value *section = root;

    root->place = s->place;
    for (skip_empty_lines(s); scan_peek(s, 0); skip_empty_lines(s)) {
        if (!(scan_peek(s, 0) == '[' ? read_header(s, root, &section) : read_pair(s, section)))
            return false;
        scan_comment(s);
        if (scan_peek(s, 0) && !scan_newline(s))
            return scan_expected(s, "the end of the line");
    }
    return true;
}

struct toml_value *toml_parse(const char *name, const char *text, size_t len, struct error *err)
{
    struct scanner s = { .place = { 1, 1 }, .err = err };
    struct toml_value *root;
    bool ok;

    if (len > TOML_MAX_BYTES) {
        error_set(err, "\"%s\" is larger than the limit of %d bytes", name, TOML_MAX_BYTES);
        return NULL;
    }
    text = text_skip_bom(text, &len);
    s.input = reader_of(text, len);
    s.token = malloc(len + 1);
    root = toml_new();
    ok = root && s.token ? scan_check_characters(&s) && read_document(&s, root)
                         : error_no_memory(err);
    free(s.token);
    if (ok)
        return root;
    error_prefix(err, "%s:%u:%u: ", name, s.place.line, s.place.column);
    toml_free(root);
    return NULL;
}

struct toml_value *toml_parse_file(const char *path, struct error *err)
{
    size_t len;
    char *text = file_read(path, TOML_MAX_BYTES, &len, err);
    struct toml_value *root = text ? toml_parse(path, text, len, err) : NULL;

    free(text);
    return root;
}
