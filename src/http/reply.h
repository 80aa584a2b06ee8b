/*
 * A reply of any length. It is made a part at a time, between other work, and the next part only
 * once the reader has taken the last. One that fits a part is sent whole, with its length.
 */
#pragma once

#include "http/server.h"

/* Embed it in what knows how far the reply has come. */
struct reply {
    /* Adds a little, perhaps nothing. Returns false once the reply is complete. */
    bool (*step)(struct reply *reply);
    /* Runs once, however the reply ends. */
    void (*release)(struct reply *reply);
    const char *content_type;
    bool failed; /* Ends it: with a 500, or by breaking off if a part has been sent. */

    struct http_call *call;
    struct evbuffer *part;
    struct event *turn;
    bool begun;
};

/* From a handler. Takes the call and the reply, of which only the first three members are set. */
void reply_start(struct reply *reply, struct http_call *call);

/* For `step`. */
void reply_add(struct reply *reply, const void *data, size_t len);
void reply_printf(struct reply *reply, const char *format, ...) PRINTF_LIKE(2);
/* Takes the reference. NULL, which there was no memory for, sets `failed`. */
void reply_json(struct reply *reply, json_t *value);
