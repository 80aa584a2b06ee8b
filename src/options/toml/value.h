/* A tree of TOML values, each with its place in the text. Flags and JSON become such trees too. */
#pragma once

#include "base/common.h"

enum toml_type {
    TOML_TABLE,
    TOML_ARRAY,
    TOML_STRING,
    TOML_INTEGER,
    TOML_FLOAT,
    TOML_BOOLEAN,
    TOML_DATE_TIME,
    TOML_LOCAL_DATE_TIME,
    TOML_LOCAL_DATE,
    TOML_LOCAL_TIME,
};

/* Both count from 1, the column in characters. Zero in a tree that was not read from text. */
struct toml_place {
    unsigned line;
    unsigned column;
};

/* How a table or array came to be, which decides what may be added to it later. */
enum toml_origin { TOML_WRITTEN_WHOLE, TOML_BY_HEADER, TOML_BY_DOTTED_KEY, TOML_IMPLIED };

/* A value owns its key, its text and its members. Key and text end in a NUL, but may hold one. */
struct toml_value {
    enum toml_type type;
    enum toml_origin origin;
    unsigned depth;
    unsigned extra_refs;
    struct toml_place place;

    char *key; /* NULL outside a table. */
    size_t key_len;
    struct toml_place key_place;

    char *text; /* Of a string, or a date or time as it was written. */
    size_t len;
    int64_t integer;
    double real;
    bool boolean;

    /* Members, in the order they were added. */
    struct toml_value *first;
    struct toml_value *last;
    struct toml_value *next;
    size_t count;
    void *by_key;
};

#define TOML_EACH(member, parent)                                                                  \
    for (const struct toml_value *member = (parent)->first; (member); (member) = (member)->next)

/* An empty table that belongs to no other. NULL without memory. */
struct toml_value *toml_new(void);
/* These two are only for what toml_new() returned. Each reference needs its own toml_free(). */
struct toml_value *toml_ref(struct toml_value *root);
/* Accepts NULL. */
void toml_free(struct toml_value *root);

/* These add an empty table for the caller to turn into any value. NULL without memory. */
struct toml_value *toml_put(struct toml_value *table, const char *new_key, size_t key_len);
struct toml_value *toml_append(struct toml_value *array);
/* Makes a string of a value that has no members. Fails without memory, and for a NULL value. */
bool toml_set_text(struct toml_value *value, const char *text, size_t len);

/* NULL if the key is not there, or the table is NULL. */
struct toml_value *toml_find(const struct toml_value *table, const char *key, size_t key_len);
struct toml_value *toml_get(const struct toml_value *table, const char *key);

/* With its article: "a string". */
const char *toml_type_name(enum toml_type type);
