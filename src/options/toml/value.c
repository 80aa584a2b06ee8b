#include "options/toml/value.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct toml_value *toml_new(void)
{
    return calloc(1, sizeof(struct toml_value));
}

struct toml_value *toml_ref(struct toml_value *root)
{
    root->extra_refs++;
    return root;
}

static void leave_alone(void *member)
{
    (void)member;
}

void toml_free(struct toml_value *root)
{
    if (!root || root->extra_refs-- > 0)
        return;
    tdestroy(root->by_key, leave_alone);
    while (root->first) {
        struct toml_value *member = root->first;

        root->first = member->next;
        toml_free(member);
    }
    free(root->key);
    free(root->text);
    free(root);
}

static char *copy_text(const char *text, size_t len)
{
    char *copy = malloc(len + 1);

    if (copy) {
        memcpy(copy, text, len);
        copy[len] = 0;
    }
    return copy;
}

static int compare_keys(const void *left, const void *right)
{
    const struct toml_value *a = left;
    const struct toml_value *b = right;

    if (a->key_len != b->key_len)
        return a->key_len < b->key_len ? -1 : 1;
    return memcmp(a->key, b->key, a->key_len);
}

static struct toml_value *adopt(struct toml_value *parent, struct toml_value *member)
{
    member->depth = parent->depth + 1;
    *(parent->last ? &parent->last->next : &parent->first) = member;
    parent->last = member;
    parent->count++;
    return member;
}

struct toml_value *toml_put(struct toml_value *table, const char *new_key, size_t key_len)
{
    struct toml_value *member = toml_new();

    if (!member)
        return NULL;
    member->key = copy_text(new_key, key_len);
    member->key_len = key_len;
    if (member->key && tsearch(member, &table->by_key, compare_keys))
        return adopt(table, member);
    toml_free(member);
    return NULL;
}

struct toml_value *toml_append(struct toml_value *array)
{
    struct toml_value *member = toml_new();

    return member ? adopt(array, member) : NULL;
}

bool toml_set_text(struct toml_value *value, const char *text, size_t len)
{
    char *copy = value ? copy_text(text, len) : NULL;

    if (!copy)
        return false;
    free(value->text);
    value->type = TOML_STRING;
    value->text = copy;
    value->len = len;
    return true;
}

struct toml_value *toml_find(const struct toml_value *table, const char *key, size_t key_len)
{
    struct toml_value wanted = { .key = (char *)key, .key_len = key_len };
    struct toml_value **found = table ? tfind(&wanted, &table->by_key, compare_keys) : NULL;

    return found ? *found : NULL;
}

struct toml_value *toml_get(const struct toml_value *table, const char *key)
{
    return toml_find(table, key, strlen(key));
}

const char *toml_type_name(enum toml_type type)
{
    static const char *const names[] = {
        [TOML_TABLE] = "a table",     [TOML_ARRAY] = "an array",
        [TOML_STRING] = "a string",   [TOML_INTEGER] = "a number",
        [TOML_FLOAT] = "a number",    [TOML_BOOLEAN] = "a boolean",
        [TOML_DATE_TIME] = "a date",  [TOML_LOCAL_DATE_TIME] = "a date",
        [TOML_LOCAL_DATE] = "a date", [TOML_LOCAL_TIME] = "a time of day",
    };

    return names[type];
}
