/*
 * An option is one row: a flag, its help, its default, a key in the file and a key in JSON. The
 * rows are in config/options.c and in each game's folder. For the control thread.
 */
#pragma once

#include "model/route_spec.h"
#include "options/source.h"

#include <jansson.h>

/* Which command the config is for. Each has its own options and defaults. */
enum config_mode { MODE_RELAY, MODE_ET, MODE_LAB, MODE_RUN, MODE_DEMO, MODE_CHECK, MODES };

/* The commands that have a row as a flag. */
enum {
    IN_RELAY = 1 << MODE_RELAY | 1 << MODE_CHECK,
    IN_ET = 1 << MODE_ET | 1 << MODE_CHECK,
    IN_SERVERS = IN_RELAY | IN_ET,
    IN_LAB = 1 << MODE_LAB,
    IN_RUN = 1 << MODE_RUN,
    IN_PUBLIC = IN_SERVERS | IN_LAB,
    IN_REAL = IN_PUBLIC | IN_RUN,
    IN_ALL = IN_REAL | 1 << MODE_DEMO,
};

enum option_group {
    GROUP_ROUTE,
    GROUP_LIMITS,
    GROUP_LINK,
    GROUP_INSPECT,
    GROUP_GAME,
    GROUP_STORE,
    GROUP_PROCESS,
    GROUP_LOG,
    GROUPS,
};

enum option_scope {
    SCOPE_PROCESS,       /* A flag and a top-level key. Its field is in struct config. */
    SCOPE_ROUTE,         /* That, and a key of any route. Routes inherit the top level's. */
    SCOPE_OWN_ROUTE,     /* The same, but the top level's holds for the route "main" alone. */
    SCOPE_FURTHER_ROUTE, /* Only a key, of routes other than "main". */
    SCOPE_SECTION,       /* Only a top-level key, which its game reads once all routes are there. */
    SCOPE_FLAG,          /* Only a flag. */
};

/* What a file may hold for an option. On the command line, all is text. */
enum option_shape {
    SHAPE_BOOLEAN,
    SHAPE_BOOLEAN_OR_TEXT,
    SHAPE_TEXT,
    SHAPE_NUMBER, /* Or a string. */
    SHAPE_LIST,   /* A string or an array of them, each with commas between its items. */
    SHAPE_TABLE,  /* As a flag, it is repeatable and `read` gets the texts. */
};

/* A route in the making: tables of settings are laid over it. */
struct route_builder {
    struct config *config; /* NULL for a further route, which sets nothing of the process. */
    struct route_spec *route;
    const struct source *source;
    uint16_t server_port_count; /* 0 until a server is set. */
};

/* One kind of value. `field` is the option's member of the route, the config or the settings. */
struct option_type {
    enum option_shape shape;
    /* Takes one value, or one item of a list. The error needs no place. */
    bool (*parse)(const char *text, void *field, struct error *err);
    /* In place of `parse`, for one that needs to know the source, or sets other fields too. */
    bool (*apply)(struct route_builder *builder, void *field, const char *text, struct error *err);
    /* In place of `parse` and `show`, for an enum: its names. */
    const char *const *choices;
    size_t choice_count;
    /* For a table instead, whose errors have their place. */
    bool (*read)(struct route_builder *builder, void *field, const struct toml_value *table);
    /* Sets a default that no text can give. */
    void (*init)(void *field);
    /* Frees what the field owns, and empties a list before the items that replace it. */
    void (*clear)(void *field);
    /* Makes a bytewise copy own what it points to. Without memory it is left owning nothing. */
    bool (*retain)(void *field);
    /* As the file would have it, and null if not set. Secrets have none. */
    json_t *(*show)(const void *field);
    /* For a setting that needs a restart, if the field's bytes do not tell. */
    bool (*same)(const void *field, const void *other);
};

#define OPTION_CHOICES(names) SHAPE_TEXT, .choices = (names), .choice_count = ARRAY_LEN(names)

struct option_field {
    size_t offset;
    size_t size;
    const struct game *game; /* Whose row it is, or NULL. */
    bool in_settings;        /* Of that game, not in the route itself. */
    bool needs_restart;      /* A reload cannot apply it. */
};

/* NOLINTNEXTLINE(bugprone-sizeof-expression): a member may well be a pointer. */
#define OPTION_MEMBER(type, member)                                                                \
    offsetof(type, member), sizeof(__typeof__(((type *)NULL)->member))

struct option_row {
    const char *key; /* Games may share one, each with a row and a field of its own. */
    char letter;
    const char *value_name; /* NULL for a switch. */
    enum option_group group;
    unsigned modes; /* IN_… */
    enum option_scope scope;
    struct option_field field;
    const struct option_type *type;
    const char *help;
    const char *default_text; /* As a flag would give it. NULL leaves the field zeroed. */
    const char *further_text; /* For SCOPE_OWN_ROUTE: the default of routes other than "main". */
};

struct option_table {
    const struct option_row *rows;
    size_t count;
};

/* A default of a game's or a command's own, in place of the row's. */
struct option_default {
    const char *key;
    const char *text;
};

bool option_is_flag(const struct option_row *option, enum config_mode mode);
bool option_is_repeatable(const struct option_row *option);
/* Lays a value over the field. A list replaces the one before it. The error has its place. */
bool option_set(struct route_builder *builder, const struct option_type *type, void *field,
                const struct toml_value *value);
