/* Where a table of settings came from, so that an error can point there. */
#pragma once

#include "base/parse.h"
#include "model/scenario.h"
#include "options/toml/value.h"

enum { CONFIG_FIELD_SIZE = 64 };

struct flag_name {
    char text[CONFIG_FIELD_SIZE];
};

/* "max-sessions" for "max_sessions". */
struct flag_name flag_name_of(const char *key);

struct fault {
    struct error *err;
    bool in_file;                /* As opposed to a mistake in the flags. */
    char key[CONFIG_FIELD_SIZE]; /* The key that was blamed last. */
};

struct source {
    enum { SOURCE_FLAGS, SOURCE_FILE, SOURCE_JSON } kind;
    const char *path; /* Of a file. */
    struct fault *fault;
};

/*
 * All that returns bool here returns false with the fault's error filled in, and begun with the
 * place: "hub.toml:3:9: timeout: ", "--timeout: " or "timeout: ".
 */

/* Puts the place in front of an error that is already set. `key` may be NULL. */
bool source_blame(const struct source *source, const char *key, struct toml_place place);
/* Only notes which key is at fault, for an error that is complete. */
bool source_blame_key(const struct source *source, const char *key);
/* Sets the error and blames this value. */
bool source_refuse(const struct source *source, const struct toml_value *value, const char *format,
                   ...) PRINTF_LIKE(3);
/* `nearest` has been offered every key that would do. `hint` is for when none is near. */
bool source_refuse_key(const struct source *source, const struct toml_value *member,
                       const struct nearest *nearest, const char *hint);

/* A string must hold no NUL. An integer does for a float. */
bool source_expect(const struct source *source, const struct toml_value *value,
                   enum toml_type type);
/* A table with no keys but these. */
bool source_expect_table(const struct source *source, const struct toml_value *value,
                         const char *const keys[], size_t count);
/* What [[name]] makes, and no more than `max` of them. NULL passes. */
bool source_expect_tables(const struct source *source, const struct toml_value *value, size_t max);
/* A member that must be there, and of this type. NULL on failure. */
const struct toml_value *source_require(const struct source *source, const struct toml_value *table,
                                        const char *key, enum toml_type type);

struct number_text {
    char text[32];
};

/* A string's text, or a number's, written to `scratch`. NULL on failure. */
const char *source_number(const struct source *source, const struct toml_value *value,
                          struct number_text *scratch);

/* Fills a zeroed change from a table's "netem", over which "netem_up" and "netem_down" win. */
bool source_link_change(const struct source *source, const struct toml_value *table,
                        struct link_change *link);

/* A list is an array or one value alone. Its items, for `item = source_next(list, item)`. */
const struct toml_value *source_next(const struct toml_value *list, const struct toml_value *item);

/* The two below set the error without a place. */

/* For the caller to free. A path in a file is relative to that file; JSON may name none. */
char *source_path(const struct source *source, const char *path);
/* Replaces *spec, whose reference it gives up. */
bool source_link(const struct source *source, const char *text, struct link_spec **spec);
