/*
 * The listening side of an HTTP server: it accepts connections for evhttp, and bounds their number,
 * their time and their buffers, which evhttp does not. For the control thread.
 */
#pragma once

#include "http/server.h"

#include <event2/http.h>

struct http_listener;
struct http_connection;

/* Leaves errno set on failure. */
struct http_listener *http_listener_new(struct event_base *base,
                                        const struct http_settings *settings,
                                        void (*request)(struct evhttp_request *request, void *arg),
                                        void *arg, struct error *err);
void http_listener_free(struct http_listener *listener);
struct addr http_listener_address(const struct http_listener *listener);

/*
 * Marks the request's connection as having a call under way, so that it neither times out nor gives
 * way. If it closes before http_connection_release(), `closed` runs. NULL if it is closing already.
 */
struct http_connection *http_listener_hold(struct http_listener *listener,
                                           struct evhttp_request *request,
                                           void (*closed)(void *arg), void *arg);
/* Call it just before the last of the reply is handed to evhttp. */
void http_connection_release(struct http_connection *connection);
/* Closes it soon, from the event loop. */
void http_connection_abandon(struct http_connection *connection);
/* Bytes that its reader has yet to take. */
size_t http_connection_backlog(const struct http_connection *connection);
/*
 * For a held connection whose reply comes in parts: it times out when its reader takes nothing, and
 * gives way like an idle one. Call it at the start and after each part.
 */
void http_connection_pace(struct http_connection *connection);
/*
 * Keeps reading during a long reply, which is the only way to see the reader leave. An upgrade does
 * not wait for that reply.
 */
void http_connection_watch(struct http_connection *connection);
int http_connection_fd(const struct http_connection *connection);
