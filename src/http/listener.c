#include "http/listener.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/list.h"
#include "base/log.h"
#include "http/listening.h"
#include "http/sockets.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* How long an upgrade waits for the first bytes of a caller that has connected. */
    SILENCE_MS = 1000,
    TEND_INTERVAL_US = 100 * 1000,
    /* Beyond a whole request: what one read may bring of the next. */
    INPUT_SLACK = 32 * 1024,
    /* Left alone, the kernel takes megabytes of a long reply that nobody reads. */
    UNSENT_BYTES_MAX = 64 * 1024,
};

struct http_listener {
    struct list node;
    struct http_settings settings;
    struct evhttp *http;
    struct evconnlistener *acceptor;
    struct event *tend; /* Pending while there are connections, or accepting is paused. */
    struct addr address;
    struct list connections; /* The one that has had no call for longest comes first. */
    size_t count;
    bool starved;
};

/* Shares its buffers with evhttp and outlives evhttp's use of them, so the socket is ours to close.
 */
struct http_connection {
    struct list node;
    struct http_listener *listener;
    struct bufferevent *buffers;
    enum { IDLE, HELD, PACED, LINGERING, ABANDONED } phase;
    uint64_t deadline_ns;
    uint64_t busy_until_ns; /* NEVER from a request's first byte until its reply. */
    void (*closed)(void *arg);
    void *arg;
};

/* For http/sockets.h, and for on_accept_error(), whose argument is evhttp's. */
static struct list listeners = { &listeners, &listeners };
static bool are_held;

static struct http_connection *connection_at(struct list *node)
{
    return CONTAINER_OF(node, struct http_connection, node);
}

static void restart_clock(struct http_connection *connection)
{
    connection->deadline_ns = clock_now_ns() + connection->listener->settings.idle_ms * NS_PER_MS;
}

static void tend_soon(struct http_listener *listener)
{
    event_active(listener->tend, EV_READ, 0);
}

static void tend_later(struct http_listener *listener)
{
    if (!evtimer_pending(listener->tend, NULL))
        event_add(listener->tend, &(struct timeval){ .tv_usec = TEND_INTERVAL_US });
}

void http_connection_abandon(struct http_connection *connection)
{
    connection->phase = ABANDONED;
    tend_soon(connection->listener);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *arg)
{
    struct http_connection *connection = arg;
    size_t most = connection->listener->settings.max_body + HTTP_HEADERS_MAX + INPUT_SLACK;

    if (change->n_added && connection->phase == IDLE)
        connection->busy_until_ns = NEVER;
    /* evhttp would buffer a chunk's size line, or whatever follows a stream's request, for ever. */
    if (change->n_added && evbuffer_get_length(input) > most)
        http_connection_abandon(connection);
}

static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *arg)
{
    struct http_connection *connection = arg;

    (void)output;
    if (change->n_deleted && connection->phase == IDLE)
        restart_clock(connection);
}

/* evhttp tells of this only for a connection that has brought a request. */
static void on_closed(struct evhttp_connection *http, void *arg)
{
    struct http_connection *connection = arg;

    (void)http;
    if (connection->closed)
        connection->closed(connection->arg);
    connection->closed = NULL;
    tend_soon(connection->listener);
}

static bool is_in_use(const struct http_connection *connection)
{
    bufferevent_event_cb on_event;

    bufferevent_getcb(connection->buffers, NULL, NULL, &on_event, NULL);
    return on_event != NULL;
}

static void close_connection(struct http_connection *connection)
{
    /* To evhttp, if it is still there, the socket has failed. */
    bufferevent_trigger_event(connection->buffers, BEV_EVENT_ERROR, 0);
    evbuffer_remove_cb(bufferevent_get_input(connection->buffers), on_input, connection);
    evbuffer_remove_cb(bufferevent_get_output(connection->buffers), on_output, connection);
    bufferevent_decref(connection->buffers);
    list_remove(&connection->node);
    connection->listener->count--;
    free(connection);
}

static void discard_input(struct bufferevent *buffers, void *arg)
{
    (void)arg;
    evbuffer_drain(bufferevent_get_input(buffers), SIZE_MAX);
}

static void on_hangup(struct bufferevent *buffers, short what, void *connection)
{
    (void)buffers;
    (void)what;
    http_connection_abandon(connection);
}

/* Closing on unread input would reset the last answer, such as a 413, so the caller goes first. */
static void linger(struct http_connection *connection)
{
    connection->phase = LINGERING;
    restart_clock(connection);
    shutdown(bufferevent_getfd(connection->buffers), SHUT_WR);
    discard_input(connection->buffers, NULL);
    bufferevent_setcb(connection->buffers, discard_input, NULL, on_hangup, connection);
    bufferevent_disable(connection->buffers, EV_WRITE);
    bufferevent_enable(connection->buffers, EV_READ);
}

/* Of those with no call under way there is always one: the newcomer. */
static void make_room(struct http_listener *listener)
{
    struct list *node = list_first(&listener->connections);

    while (listener->count > listener->settings.max_connections && node != &listener->connections) {
        struct http_connection *connection = connection_at(node);

        node = node->next;
        if (connection->phase != HELD)
            close_connection(connection);
    }
}

static void tend(evutil_socket_t fd, short what, void *arg)
{
    struct http_listener *listener = arg;
    uint64_t now_ns = clock_now_ns();

    (void)fd;
    if ((what & EV_TIMEOUT) && !are_held)
        evconnlistener_enable(listener->acceptor);
    LIST_EACH_OF (struct http_connection, connection, &listener->connections, node) {
        if (connection->phase == ABANDONED ||
            (connection->phase != HELD && now_ns >= connection->deadline_ns))
            close_connection(connection);
        else if (!is_in_use(connection))
            linger(connection);
    }
    make_room(listener);
    if (listener->count || listener->starved)
        tend_later(listener);
}

static struct bufferevent *on_accept(struct event_base *base, void *arg)
{
    struct http_listener *listener = arg;
    struct bufferevent *buffers = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    struct http_connection *connection = malloc(sizeof *connection);

    listener->starved = false;
    /* Its first request then finds no connection to hold, and is refused. */
    if (!connection)
        return buffers;
    *connection = (struct http_connection){ .listener = listener, .buffers = buffers };
    connection->busy_until_ns = clock_now_ns() + SILENCE_MS * NS_PER_MS;
    bufferevent_incref(buffers);
    evbuffer_add_cb(bufferevent_get_input(buffers), on_input, connection);
    evbuffer_add_cb(bufferevent_get_output(buffers), on_output, connection);
    list_append(&listener->connections, &connection->node);
    listener->count++;
    restart_clock(connection);
    tend_soon(listener);
    return buffers;
}

/* Out of descriptors, the socket stays readable and would spin the loop. */
static void on_accept_error(struct evconnlistener *acceptor, void *arg)
{
    int cause = errno;

    (void)arg;
    LIST_EACH_OF (struct http_listener, listener, &listeners, node) {
        if (listener->acceptor != acceptor)
            continue;
        if (!listener->starved)
            log_warn("cannot accept HTTP connections", FIELD_ADDR("listen", &listener->address),
                     FIELD_TEXT("error", strerror(cause)));
        listener->starved = true;
        evconnlistener_disable(acceptor);
        tend_later(listener);
    }
}

struct http_connection *http_listener_hold(struct http_listener *listener,
                                           struct evhttp_request *request,
                                           void (*closed)(void *arg), void *arg)
{
    struct evhttp_connection *http = evhttp_request_get_connection(request);

    LIST_EACH_OF (struct http_connection, connection, &listener->connections, node) {
        if (connection->buffers != evhttp_connection_get_bufferevent(http) ||
            connection->phase == ABANDONED)
            continue;
        evhttp_connection_set_closecb(http, on_closed, connection);
        if (are_held)
            evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
        connection->busy_until_ns = NEVER;
        connection->phase = HELD;
        connection->closed = closed;
        connection->arg = arg;
        return connection;
    }
    return NULL;
}

static void note_progress(struct http_connection *connection)
{
    list_remove(&connection->node);
    list_append(&connection->listener->connections, &connection->node);
    restart_clock(connection);
}

void http_connection_release(struct http_connection *connection)
{
    connection->closed = NULL;
    connection->busy_until_ns = 0;
    if (connection->phase == ABANDONED)
        return;
    connection->phase = IDLE;
    note_progress(connection);
}

void http_connection_pace(struct http_connection *connection)
{
    if (connection->phase == ABANDONED)
        return;
    if (connection->phase != PACED)
        setsockopt(bufferevent_getfd(connection->buffers), IPPROTO_TCP, TCP_NOTSENT_LOWAT,
                   &(int){ UNSENT_BYTES_MAX }, sizeof(int));
    /* A caller that has only finished sending has not left. One that has left fails a write. */
    bufferevent_disable(connection->buffers, EV_READ);
    connection->phase = PACED;
    note_progress(connection);
}

size_t http_connection_backlog(const struct http_connection *connection)
{
    return evbuffer_get_length(bufferevent_get_output(connection->buffers));
}

void http_connection_watch(struct http_connection *connection)
{
    bufferevent_enable(connection->buffers, EV_READ);
    connection->busy_until_ns = 0;
}

int http_connection_fd(const struct http_connection *connection)
{
    return bufferevent_getfd(connection->buffers);
}

struct http_listener *http_listener_new(struct event_base *base,
                                        const struct http_settings *settings,
                                        void (*request)(struct evhttp_request *request, void *arg),
                                        void *arg, struct error *err)
{
    struct http_listener *listener = calloc_or_error(sizeof *listener, err);
    int fd = listener ? listening_open(&settings->listen, &listener->address, err) : -1;

    if (fd < 0) {
        free(listener);
        return NULL;
    }
    listener->settings = *settings;
    list_init(&listener->connections);
    list_append(&listeners, &listener->node);
    listener->tend = evtimer_new(base, tend, listener);
    listener->http = evhttp_new(base);
    listener->acceptor =
        evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_CLOSE_ON_FREE, 0, fd);
    evhttp_bind_listener(listener->http, listener->acceptor);
    evconnlistener_set_error_cb(listener->acceptor, on_accept_error);
    evhttp_set_bevcb(listener->http, on_accept, listener);
    evhttp_set_gencb(listener->http, request, arg);
    evhttp_set_allowed_methods(listener->http, UINT16_MAX);
    evhttp_set_default_content_type(listener->http, NULL);
    evhttp_set_max_headers_size(listener->http, HTTP_HEADERS_MAX);
    evhttp_set_max_body_size(listener->http, (ev_ssize_t)settings->max_body);
    if (are_held)
        evconnlistener_disable(listener->acceptor);
    return listener;
}

void http_listener_free(struct http_listener *listener)
{
    for (struct list *node; (node = list_first(&listener->connections));) {
        struct http_connection *connection = connection_at(node);
        size_t len = http_connection_backlog(connection);

        /* The loop has stopped, so this is the only chance for a reply given while stopping. */
        if (connection->phase == IDLE && len)
            send(bufferevent_getfd(connection->buffers),
                 evbuffer_pullup(bufferevent_get_output(connection->buffers), -1), len, 0);
        close_connection(connection);
    }
    evhttp_free(listener->http);
    event_free(listener->tend);
    list_remove(&listener->node);
    free(listener);
}

struct addr http_listener_address(const struct http_listener *listener)
{
    return listener->address;
}

void http_sockets_hold(bool held)
{
    are_held = held;
    LIST_EACH_OF (struct http_listener, listener, &listeners, node) {
        if (held)
            evconnlistener_disable(listener->acceptor);
        else
            evconnlistener_enable(listener->acceptor);
    }
}

static bool is_busy(const struct http_connection *connection, uint64_t now_ns)
{
    return connection->phase != LINGERING && connection->phase != ABANDONED &&
           (now_ns < connection->busy_until_ns ||
            (connection->phase == IDLE && http_connection_backlog(connection) > 0));
}

bool http_sockets_are_quiet(void)
{
    uint64_t now_ns = clock_now_ns();

    LIST_EACH_OF (struct http_listener, listener, &listeners, node)
        LIST_EACH_OF (struct http_connection, connection, &listener->connections, node)
            if (is_busy(connection, now_ns))
                return false;
    return true;
}

void http_sockets_keep(struct saved *saved, bool is_check)
{
    if (saved->restoring) {
        listening_restore(saved, is_check);
        return;
    }
    LIST_EACH_OF (struct http_listener, listener, &listeners, node)
        listening_save(evconnlistener_get_fd(listener->acceptor), &listener->settings.listen,
                       &listener->address, saved);
}

void http_sockets_forget(void)
{
    listening_forget();
}
