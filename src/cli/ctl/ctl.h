/* What the commands of `midlane ctl` share. */
#pragma once

#include "base/writer.h"
#include "cli/ctl/table.h"
#include "http/client.h"
#include "netem/spec.h"

enum ctl_flag {
    CTL_ROUTE,
    CTL_IP,
    CTL_SESSION,
    CTL_REASON,
    CTL_FOR,
    CTL_UP,
    CTL_DOWN,
    CTL_RESTORE,
    CTL_WAIT,
    CTL_ONLY,
    CTL_HIDE,
    CTL_FLAGS,
};

enum { CTL_LINK_TEXT_SIZE = 2 * LINK_SPEC_MAX_LEN + 32 };

struct ctl {
    struct http_client client;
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

/* Begins the next call's path: `start`, then `name` as one segment and `end`, if not NULL. */
void ctl_path(struct ctl *ctl, const char *start, const char *name, const char *end);
/* Does nothing for a NULL value. */
void ctl_query(struct ctl *ctl, const char *name, const char *value);
/* The finished path, or NULL with an error. */
const char *ctl_target(struct ctl *ctl);
bool ctl_call(struct ctl *ctl, const char *method);
/* Takes the reference. A NULL body stands for a lack of memory. */
bool ctl_send(struct ctl *ctl, const char *method, json_t *body);
/* With --json, prints the last answer and returns true. */
bool ctl_printed_json(const struct ctl *ctl);
/* One line, with nothing in it that could act on a terminal. */
void ctl_print_json(const json_t *value);
/* The last answer, an object, as one line for each value in it; or as JSON with --json. */
bool ctl_print_members(struct ctl *ctl);
/* The last answer, one object or an array of them, as a row for each; or as JSON with --json. */
bool ctl_print_rows(struct ctl *ctl, const char *const titles[],
                    void (*add_cells)(struct ctl_table *table, const json_t *object));
/* One defused line on stdout. */
void ctl_say(const char *format, ...) PRINTF_LIKE(1);
/* Sets the error and returns false. */
bool ctl_misused(struct ctl *ctl, const char *format, ...) PRINTF_LIKE(2);

/* A member by a path such as "status.link.up". NULL, "" or 0 if it is absent. */
json_t *ctl_member(const json_t *object, const char *path);
const char *ctl_text(const json_t *object, const char *path);
long long ctl_count(const json_t *object, const char *path);

/* From --reason, or the arguments after the first. JSON's null if there is none. */
json_t *ctl_reason(struct ctl *ctl);
/* Digits alone. */
bool ctl_is_id(const char *text);
/* "off", one spec for both directions, or each direction's. Returns `out`. */
const char *ctl_link_text(const json_t *link, char *out, size_t size);

/* The commands. Each returns false with ctl->err set. */
typedef bool ctl_command(struct ctl *ctl);

ctl_command ctl_routes, ctl_add_route, ctl_remove_route, ctl_drain, ctl_undrain, ctl_reload;
ctl_command ctl_sessions, ctl_netem, ctl_kick, ctl_move;
ctl_command ctl_sanctions, ctl_ban, ctl_mute, ctl_unban, ctl_unmute;
ctl_command ctl_events, ctl_stats, ctl_metrics, ctl_presets, ctl_health;
