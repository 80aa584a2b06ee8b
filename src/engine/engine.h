/*
 * The engine takes datagrams through sessions. All of this folder runs on workers and does no I/O
 * of its own: transports hold the sockets, and src/relay steers it from the control thread.
 *
 * This is what the shards of all workers share. Any thread may use it.
 */
#pragma once

#include "base/queue.h"
#include "engine/scarcity.h"
#include "engine/strangers.h"
#include "model/command.h"
#include "model/input.h"
#include "moderation/names.h"
#include "moderation/sanction.h"
#include "netem/link.h"

#include <stdatomic.h>

/* What it points to must outlive the engine. */
struct engine_settings {
    size_t netem_max_bytes;
    bool netem_precise;
    bool log_payload;
    struct sanctions *sanctions;
    struct names *names;
    /* Runs on the workers. NULL if inputs are not recorded. */
    void (*record_input)(void *arg, const struct player_input *input);
    void *arg;
};

/* What a protocol asks of the control thread. */
struct relay_request {
    enum { REQUEST_COMMAND, REQUEST_RESOLVE, REQUEST_POST } kind;
    uint64_t route_id;
    uint64_t session_id;
    struct command command;
    size_t slot;
    struct endpoint endpoint;
    struct post *post; /* Whoever takes the request frees it. */
};

struct resume;
struct session;
struct shard;

/* Forwarding that passes the worker by. All but `sweep` are only for sessions that have `flows`. */
struct offload_hooks {
    /* Brings counts and the time of the last traffic up to date. */
    void (*collect)(struct session *session);
    /* As protocol_kernel_forwarded_ns(). */
    uint64_t (*forwarded_ns)(const struct session *session, enum direction direction);
    /* As session_needs_changed(). */
    void (*needs_changed)(struct session *session);
    /* An event is over: withdraws what no longer holds, or all if the session has ended. */
    void (*settle)(struct session *session);
    /* It is about to be freed. */
    void (*release)(struct session *session);
    /* Counts what was still on its way when sessions were released. */
    void (*sweep)(struct shard *shard);
};

struct engine {
    struct engine_settings settings;
    struct link_budget budget;
    struct queue *events;
    struct queue *requests;
    atomic_bool wants_session_events;
    atomic_uint_fast64_t last_session_id;
    atomic_int descriptor_ceiling; /* Sessions leave those above it to files and the APIs. */
    struct scarcity scarcity;
    struct offload_hooks *offload; /* NULL unless it is on. Set before any route runs. */
    struct resume *resume;         /* NULL without a resume folder. Set as early. */
    struct screen_hooks *screen;   /* The same. */
};
