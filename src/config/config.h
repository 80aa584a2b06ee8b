/* One validated configuration, from a file, flags, or both. */
#pragma once

#include "base/addr.h"
#include "base/error.h"
#include "base/log.h"
#include "options/option.h"

enum { CONFIG_WORKERS_MAX = 64 };

enum offload_mode { OFFLOAD_OFF, OFFLOAD_AUTO, OFFLOAD_ON };

struct inspect_config {
    bool enabled; /* Any of the --inspect flags turns it on. */
    bool raw;
    bool json;
    bool secrets;
    char *only; /* Comma-separated message names, or NULL. */
    char *hide;
};

/* Where an HTTP API listens, if it is wanted. */
struct api_addr {
    bool given;
    struct addr addr;
};

/* For `midlane et`. */
struct et_config {
    struct api_addr control;
    uint16_t first_port;
    uint16_t last_port;
};

enum hold_way { HOLD_AUTO, HOLD_SHIM, HOLD_NAMESPACE };

/* For `midlane run`. */
struct run_config {
    enum hold_way hold;
    bool strict;
    uint64_t deadline_ns; /* 0 for none. */
};

/* Owns all that it points to. Paths and URLs are NULL when not set. */
struct config {
    struct route_spec **routes; /* "main" first, if there is one. */
    size_t route_count;
    /* The top-level settings, which routes made through an API inherit. May have no server. */
    struct route_spec *defaults;

    enum config_mode mode;
    char *path;
    unsigned workers; /* "auto" is already a number here. */
    bool wait_for_network;
    struct log_settings log;
    bool log_payload;
    uint64_t netem_max_bytes;
    bool netem_precise;
    char *report_path;
    char *report_html_path;
    struct inspect_config inspect;
    char *state_dir;
    bool state_dir_lazy;
    char *resume_dir; /* NULL also for "off", which config_given() tells apart. */
    char *nats_url;
    char instance[INSTANCE_NAME_MAX + 1];
    bool record_inputs;
    uint32_t history_days;
    struct api_addr admin;
    enum offload_mode offload;
    struct et_config et;
    struct run_config run;

    /* What it was made from. `file` is NULL without one. */
    struct toml_value *flags;
    struct toml_value *file;
};

/*
 * Builds a config from flags, given as a table of keys, and from the file that its "config" key
 * names. It takes a reference to the flags. On failure *bad_usage says whether they are at fault,
 * rather than a file.
 */
struct config *config_load(enum config_mode mode, struct toml_value *flags, bool *bad_usage,
                           struct error *err);
/* What a mode starts from, with no route. NULL without memory. */
struct config *config_new(enum config_mode mode);
void config_free(struct config *config);
/* Reads the file again, under the same flags. `old` stays as it is. */
struct config *config_reload(const struct config *old, struct error *err);
/* Whether a flag or the file sets this top-level key. */
bool config_given(const struct config *config, const char *key);
