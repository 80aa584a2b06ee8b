/* The one table of options. A row is a flag, its help, a key in the file and a key in JSON. */
#pragma once

#include "config/config.h"

enum option_group {
    GROUP_ROUTE,
    GROUP_LIMITS,
    GROUP_LINK,
    GROUP_INSPECT,
    GROUP_DDNET,
    GROUP_IDTECH3,
    GROUP_STORE,
    GROUP_PROCESS,
    GROUP_LOG,
    GROUPS,
};

enum option_scope {
    SCOPE_PROCESS,       /* A flag and a top-level key. Its field is in struct config. */
    SCOPE_ROUTE,         /* That, and a key of any route. Its field is in struct route_spec. */
    SCOPE_FURTHER_ROUTE, /* Only a key, of routes other than "main". */
    SCOPE_FLAG,          /* Only a flag. */
};

/* What a file may hold for an option. On the command line, all is text. */
enum option_shape {
    SHAPE_BOOLEAN,
    SHAPE_TEXT,
    SHAPE_NUMBER, /* Or a string. */
    SHAPE_LIST,   /* A string or an array of them, each with commas between its items. */
    SHAPE_TABLE,  /* These have no flag. */
};

struct route_builder;

/* One kind of value. `field` is the option's member of the route or the config. */
struct option_type {
    enum option_shape shape;
    /* Takes one value, or one item of a list. The error needs no place. */
    bool (*parse)(struct route_builder *builder, void *field, const char *text, struct error *err);
    /* For a table instead, whose errors have their place. */
    bool (*read)(struct route_builder *builder, void *field, const struct toml_value *table);
    /* Empties a list before the items that replace it. */
    void (*clear)(void *field);
    /* As the file would have it, null if not set, NULL without memory. Secrets have none. */
    json_t *(*show)(const void *field);
    /* For a setting that needs a restart, if the field's bytes do not tell. */
    bool (*same)(const void *field, const void *other);
};

/* How to see that a setting has changed which a reload cannot apply. Zeroed if it can. */
struct option_restart {
    size_t size;  /* Of the field. */
    bool is_text; /* The field is a pointer to a string, or NULL. */
};

struct option_row {
    const char *key;
    char letter;
    const char *value_name; /* NULL for a switch. */
    enum option_group group;
    unsigned modes; /* Where it is a flag: bits 1 << MODE_…. */
    enum option_scope scope;
    size_t offset;
    struct option_restart restart;
    const struct option_type *type;
    const char *help;
};

/* Applied in this order, so a later row may refine an earlier one. */
extern const struct option_row option_rows[];
extern const size_t option_count;
extern const char *const option_group_titles[GROUPS];

struct flag_name {
    char text[CONFIG_FIELD_SIZE];
};

/* "max-sessions" for "max_sessions". */
struct flag_name flag_name_of(const char *key);
const struct option_row *option_find(const char *key);
bool option_is_flag(const struct option_row *option, enum config_mode mode);
/* Whether `next` changes it, and only a restart can put that in force. */
bool option_needs_restart(const struct option_row *option, const struct config *running,
                          const struct config *next);
/* Its value as `show` gives it, or null for one that is never shown. NULL without memory. */
json_t *option_show(const struct option_row *option, const struct config *config,
                    const struct route_spec *route);
