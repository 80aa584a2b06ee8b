/* One run of `midlane ctl`: what was typed, and its calls to the admin API. */
#pragma once

#include "base/writer.h"
#include "http/client.h"
#include "model/command.h"

enum ctl_flag {
    CTL_ROUTE,
    CTL_IP,
    CTL_BY,
    CTL_NAME,
    CTL_LIMIT,
    CTL_SESSION,
    CTL_REASON,
    CTL_FOR,
    CTL_UP,
    CTL_DOWN,
    CTL_RESTORE,
    CTL_ADDRESS,
    CTL_WAIT,
    CTL_ALL,
    CTL_ONLY,
    CTL_HIDE,
    CTL_FLAGS,
};

struct ctl {
    struct http_client client;
    enum command_kind kind; /* If the subcommand gives a command. */
    bool json;
    bool given[CTL_FLAGS];
    const char *flags[CTL_FLAGS]; /* NULL for a switch, and for one that is not given. */
    char **arguments;             /* After the command's name. */
    size_t argument_count;

    char path[8192]; /* Of the next call, as ctl_path() and its kin build it. */
    struct writer path_writer;
    struct http_answer answer; /* Of the last call. */
    struct error err;
    bool misused; /* The command line is at fault. */
};

/* Begins the next call's path. `name` goes where the pattern has braces, or is NULL for none. */
void ctl_path(struct ctl *ctl, const char *pattern, const char *name);
/* Does nothing for a NULL value. */
void ctl_query(struct ctl *ctl, const char *name, const char *value);
/* The finished path, or NULL with an error. */
const char *ctl_target(struct ctl *ctl);
/* Takes the reference to the body, which may be NULL. */
bool ctl_call(struct ctl *ctl, const char *method, json_t *body);
/* For a path with no query. */
bool ctl_get(struct ctl *ctl, const char *pattern, const char *name);
/* Sets the error and returns false. */
#define ctl_misused(ctl, ...) ((ctl)->misused = true, error_set(&(ctl)->err, __VA_ARGS__))
/* Digits alone. */
bool ctl_is_id(const char *text);

/* Returns false with ctl->err set. */
typedef bool ctl_subcommand(struct ctl *ctl);
