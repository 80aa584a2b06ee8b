/* Reads recorded inputs back from NATS. It blocks. Only in a build with NATS. */
#pragma once

#include "base/span.h"

#include <jansson.h>

struct inputs_query {
    const char *url;
    const char *instance; /* NULL for all. */
    bool has_range;
    struct span range;
    uint16_t port;     /* With one address as the range; 0 for any. */
    uint64_t since_ns; /* How far back; 0 for all. */
    bool follow;
};

struct inputs_sink {
    void *arg;
    /* Oldest first. Either returns false to stop. `input` is borrowed, and may be changed. */
    bool (*input)(void *arg, json_t *input, int64_t time_ms);
    /* There is nothing more for now. */
    bool (*pause)(void *arg);
};

bool inputs_read(const struct inputs_query *query, const struct inputs_sink *sink,
                 struct error *err);
