/* Calls to midlane's own HTTP APIs, for commands. Each call blocks, on a connection of its own. */
#pragma once

#include "base/addr.h"
#include "base/error.h"

#include <jansson.h>

struct http_client {
    struct endpoint server;
    const char *bearer; /* May be NULL. */
    unsigned timeout_s; /* Of silence; a stream that has begun may be silent for ever. */
};

struct http_answer {
    int status;   /* 0 if there was none. */
    char *text;   /* The body with a NUL after it, or NULL. */
    json_t *json; /* The body if it is JSON, or NULL. */
};

/* From "host:port" or "http://host:port/", with the default timeout. Borrows `bearer`. */
bool http_client_init(struct http_client *client, const char *address, const char *bearer,
                      struct error *err);

/*
 * Returns true for a 2xx status. Otherwise `err` holds the API's own message, or why there was no
 * answer. `body` is borrowed and may be NULL. Either way, end `answer` with http_answer_fini().
 */
bool http_client_call(const struct http_client *client, const char *method, const char *path,
                      const json_t *body, struct http_answer *answer, struct error *err);
void http_answer_fini(struct http_answer *answer);

/*
 * GETs a body and hands it to `line` as it comes, without line ends. Returns true when the server
 * ends it or `line` returns false, and false as http_client_call() does or if it breaks off.
 */
bool http_client_stream(const struct http_client *client, const char *path,
                        bool (*line)(void *arg, const char *text), void *arg, struct error *err);

/* Text as one segment of a path or one value of a query, for the caller to free. */
char *http_client_escape(const char *text);
