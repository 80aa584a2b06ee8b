/*
 * A command's flags and help. Both parsers take --flag VALUE, --flag=VALUE, -f VALUE, -fVALUE and
 * "--", and answer -h, --help, -V and --version. They print help and errors themselves.
 */
#pragma once

#include "config/config.h"

enum { FLAG_VALUES_MAX = 64 };

struct flag_values {
    const char *items[FLAG_VALUES_MAX];
    size_t count;
};

/* A flag of the command's own. Given twice, the last one holds, unless it has `values`. */
struct flag {
    const char *name;       /* "port" for --port. */
    char letter;            /* Or 0. */
    const char *value_name; /* "N", for the help; NULL for a switch. */
    const char *help;
    const char **value;         /* Set to the value, which points into argv. NULL for a switch. */
    bool *given;                /* Set to true when the flag is there. May be NULL. */
    struct flag_values *values; /* In place of `value`, for a repeatable flag. */
};

struct usage {
    const char *name;     /* As it is typed: "midlane inspect". */
    const char *synopsis; /* What follows the name: "[FLAGS] FILE". One line for each form. */
    const char *about;    /* Printed as it is, before the flags. May be NULL. */
    const char *epilogue; /* Likewise, after them. */
    const struct flag *flags;
    size_t flag_count;
    size_t min_arguments;
    size_t max_arguments;
    bool runs_program; /* The flags end at the first argument. */
};

/* What is not a flag, in order, with a NULL after it. It lives in argv, which is rearranged. */
struct arguments {
    char **items;
    size_t count;
};

/*
 * For a command without a config. argv[0] is skipped, and `arguments` may be NULL. Returns false
 * when the command is to exit with *status: 0 after help, EXIT_USAGE after an error.
 */
bool flags_parse(const struct usage *usage, int argc, char **argv, struct arguments *arguments,
                 int *status);

/*
 * For a command with a config: takes the mode's options beside usage->flags, reads any config file
 * and checks the whole. Returns NULL when the command is to exit with *status.
 *
 * The mode's own arguments are already in the config, and the mode bounds their number: UPSTREAM
 * for MODE_ET, DELAY_MS and LOSS_PERCENT for MODE_LAB, FILE for MODE_CHECK. In MODE_RUN the flags
 * end at the first argument, and there must be one. In MODE_LAB, MODE_RUN and MODE_DEMO, routes[0]
 * is always there and is the caller's to change before serve(); the demo's has no server yet.
 */
struct config *flags_config(enum config_mode mode, const struct usage *usage, int argc, char **argv,
                            struct arguments *arguments, int *status);

/* For a bad value of one of usage->flags: prints "midlane: --NAME ..." and returns EXIT_USAGE. */
int flags_refuse(const char *name, const struct error *err);
