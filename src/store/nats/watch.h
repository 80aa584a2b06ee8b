/* Reads a stream in order: what it holds, then what is added. A missed message is a failure. */
#pragma once

#include "store/nats/connection.h"

struct watch {
    natsSubscription *subscription;
    uint64_t received;
    uint64_t revision; /* It has had all that is left of the stream up to this one. */
    bool caught_up;    /* It has reached the end at least once. */
};

/* A message of a stream. What it points to belongs to `message`. */
struct stream_entry {
    natsMsg *message;
    const char *subject;
    const char *data;
    size_t len;
    bool removed; /* A bucket's mark for a key that was deleted. */
    bool expired; /* The mark that a server of 2.11 or later leaves for what it dropped itself. */
    uint64_t revision;
    int64_t time_ms; /* By the server's clock. */
};

struct stream_entry stream_entry_of(natsMsg *message, uint64_t revision, int64_t time_ns);

/* From a Unix time, or from the start for 0. Stop it even on failure. */
bool watch_start(struct watch *watch, jsCtx *js, const char *stream, const char *subject,
                 uint64_t from_ns, struct error *err);
void watch_stop(struct watch *watch);
/* out->message is NULL if none came in time, and otherwise the caller's to destroy. */
bool watch_next(struct watch *watch, int64_t wait_ms, struct stream_entry *out, struct error *err);
/*
 * Asks the server whether it still serves the watch, which it does not once the stream is gone.
 * `reached` is a revision that the stream is known to have got to, or 0.
 */
bool watch_check(struct watch *watch, uint64_t reached, struct error *err);
