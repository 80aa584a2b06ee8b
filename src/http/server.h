/*
 * What the HTTP APIs share: routing, bearer tokens, JSON in and out, and bounds on what a caller
 * can hold. For the control thread, in a process that ignores SIGPIPE.
 *
 * A failure is answered as {"error": TEXT, "message": TEXT}, the same text under the two names that
 * clients look for, with "field" if one is at fault. A request that is not HTTP, or is too long,
 * gets evhttp's own page.
 */
#pragma once

#include "base/addr.h"
#include "base/error.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <jansson.h>

enum { HTTP_HEADERS_MAX = 16 * 1024 };

struct http_server;
/*
 * One request. It is the handler's until the handler gives it to exactly one http_reply*(),
 * http_fail*() or http_stream_end(), at once or later. It stays valid until then, even if its
 * caller has gone or the server has been freed.
 */
struct http_call;

struct http_route {
    const char *method;  /* "GET" answers HEAD too. */
    const char *pattern; /* "/v1/routes/{name}": one segment, in braces, may match any. */
    void (*handle)(struct http_call *call, void *arg);
    int access;  /* For `admit`. */
    int variant; /* For a handler that serves several routes. */
};

/* What it points to must outlive the server. */
struct http_settings {
    struct addr listen;
    const struct http_route *routes;
    size_t route_count;
    /*
     * Runs before the handler, and before a 404 or 405, for which `route` is NULL. To refuse a
     * call, it answers it and returns false. May be NULL.
     */
    bool (*admit)(struct http_call *call, const struct http_route *route, void *arg);
    void *arg;
    size_t max_body;
    /* At the cap, a newcomer replaces the connection that has had no call for longest. */
    size_t max_connections;
    /* The time to send one whole request, however it trickles, or to take some of a reply. */
    unsigned idle_ms;
};

/* On failure errno says why: EADDRNOTAVAIL for an address that this machine does not have. */
struct http_server *http_server_new(struct event_base *base, const struct http_settings *settings,
                                    struct error *err);
/* Closes every connection. Not from inside a handler. */
void http_server_free(struct http_server *server);
/* With the real port, if 0 was asked for. */
struct addr http_server_address(const struct http_server *server);

/* What these return belongs to the call. */

struct event_base *http_base(const struct http_call *call);
/* The settings' `arg`, for whatever answers the call later. */
void *http_arg(const struct http_call *call);
int http_variant(const struct http_call *call);
struct addr http_peer(const struct http_call *call);
/* The segment that matched the pattern's braces, decoded; NULL if it has none. */
const char *http_param(const struct http_call *call);
/* NULL if it is absent. */
const char *http_query(const struct http_call *call, const char *name);
/* NULL if it is absent, or once the caller has gone. */
const char *http_bearer(const struct http_call *call);
/* Compares in constant time. */
bool http_bearer_is(const struct http_call *call, const char *token);
/*
 * The body as a JSON object; an empty body is {}. If it is none, this answers 400 and returns NULL.
 * Call it once, before the handler returns.
 */
json_t *http_body(struct http_call *call);
/* What http_body() returned, for as long as the call lasts. */
json_t *http_parsed_body(const struct http_call *call);

/* For the reply. */
void http_set_header(struct http_call *call, const char *name, const char *value);
/* Takes the reference. A NULL body answers 500. */
void http_reply(struct http_call *call, int status, json_t *body);
void http_reply_bytes(struct http_call *call, int status, const char *content_type,
                      const void *data, size_t len);
/* 204 */
void http_reply_empty(struct http_call *call);
/* Returns false, as error_set() does. `field` may be NULL or empty. */
bool http_fail_field(struct http_call *call, int status, const char *field, const char *format, ...)
    PRINTF_LIKE(4);
#define http_fail(call, status, ...) http_fail_field(call, status, NULL, __VA_ARGS__)
/* For what may have failed for lack of memory, which is a 500 and not the caller's fault. */
void http_fail_error(struct http_call *call, int status, const char *field,
                     const struct error *err);

/*
 * Answers 200 with a body that has no end. When the reader goes, or falls more than max_backlog
 * bytes behind, `gone` runs once, from the event loop or http_server_free() and never from inside
 * a write. It should call http_stream_end(). Returns false, and starts nothing, if the caller has
 * gone already or asked with HEAD; http_stream_end() is still due.
 */
bool http_stream_start(struct http_call *call, const char *content_type, size_t max_backlog,
                       void (*gone)(void *arg), void *arg);
void http_stream_write(struct http_call *call, const void *data, size_t len);
void http_stream_end(struct http_call *call);

/* For a call that the next program will answer: an upgrade does not wait for it. */
void http_outlast(struct http_call *call);
/* Its socket, to be saved; -1 once the caller has gone. */
int http_socket(const struct http_call *call);
/* The next program's 200 on that socket, which it then closes. Takes the reference. */
void http_reply_on_socket(int fd, json_t *body);

/* For http/reply.h, which sends a long body as fast as it is read. */

/*
 * Comes first, while the caller is there. `gone` runs once if the caller leaves or is cut off for
 * taking nothing, and should call http_stream_end().
 */
void http_pace(struct http_call *call, void (*gone)(void *arg), void *arg);
/*
 * Answers 200 with the first part or adds a further one, and empties `part`, which must hold
 * something. `taken` runs, with the argument of http_pace(), once the socket has it all. Returns
 * false if no body is wanted. Either way http_stream_end() is still due.
 */
bool http_send_part(struct http_call *call, const char *content_type, struct evbuffer *part,
                    void (*taken)(void *arg));
/* Closes the connection, so that half a body does not pass for a whole one. `gone` follows. */
void http_break_off(struct http_call *call);
