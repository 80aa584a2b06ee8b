#include "http/listener.h"

#include "base/file.h"
#include "base/list.h"
#include "base/log.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BACKLOG = 128,
    ACCEPT_PAUSE_MS = 250,
    LONG_PAUSE_MS = 3600 * 1000,
    /* Beyond a whole request: what one read may bring of the next. */
    INPUT_SLACK = 32 * 1024,
    /* Where the code starts in "HTTP/1.1 400 Bad Request". */
    STATUS_OFFSET = 9,
    /* Left alone, the kernel takes megabytes of a long reply that nobody reads. */
    UNSENT_BYTES_MAX = 64 * 1024,
};

struct http_listener {
    struct http_settings settings;
    struct evhttp *http;
    struct evconnlistener *acceptor;
    struct event *resume;
    struct addr address;
    struct list connections; /* The one that has had no call for longest comes first. */
    size_t count;
    bool starved;
};

struct http_connection {
    struct list node;
    struct http_listener *listener;
    struct bufferevent *buffers;
    struct evhttp_connection *http; /* NULL until adopted. */
    struct event *tend;             /* Its timeout, and work that must wait for evhttp to return. */
    enum { READING, HELD, PACED, REPLYING, MISREAD, REFUSED, ABANDONED } phase;
    void (*closed)(void *arg);
    void *arg;
};

const char *http_status_phrase(int status)
{
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {
        { 200, "OK" },
        { 201, "Created" },
        { 202, "Accepted" },
        { 204, "No Content" },
        { 304, "Not Modified" },
        { 400, "Bad Request" },
        { 401, "Unauthorized" },
        { 403, "Forbidden" },
        { 404, "Not Found" },
        { 405, "Method Not Allowed" },
        { 409, "Conflict" },
        { 413, "Content Too Large" },
        { 417, "Expectation Failed" },
        { 422, "Unprocessable Content" },
        { 429, "Too Many Requests" },
        { 500, "Internal Server Error" },
        { 502, "Bad Gateway" },
        { 503, "Service Unavailable" },
    };

    for (size_t i = 0; i < ARRAY_LEN(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return status < 400 ? "OK" : "Error";
}

static struct timeval timeval_of(unsigned ms)
{
    return (struct timeval){ ms / 1000, (suseconds_t)(ms % 1000) * 1000 };
}

static void restart_clock(struct http_connection *connection)
{
    struct timeval idle = timeval_of(connection->listener->settings.idle_ms);

    event_add(connection->tend, &idle);
}

static void tend_soon(struct http_connection *connection)
{
    event_active(connection->tend, EV_READ, 0);
}

void http_connection_abandon(struct http_connection *connection)
{
    connection->phase = ABANDONED;
    tend_soon(connection);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *arg)
{
    struct http_connection *connection = arg;
    size_t most = connection->listener->settings.max_body + HTTP_HEADERS_MAX + INPUT_SLACK;

    /* evhttp would buffer a chunk's size line, or whatever follows a stream's request, for ever. */
    if (change->n_added && evbuffer_get_length(input) > most)
        http_connection_abandon(connection);
}

static int status_written(struct evbuffer *output)
{
    char line[STATUS_OFFSET + sizeof "400"] = "";

    evbuffer_unfreeze(output, 1);
    evbuffer_copyout(output, line, sizeof line - 1);
    evbuffer_freeze(output, 1);
    return strncmp(line, "HTTP/", strlen("HTTP/")) == 0
               ? (int)strtol(line + STATUS_OFFSET, NULL, 10)
               : 0;
}

static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *arg)
{
    struct http_connection *connection = arg;

    if (connection->phase == REPLYING && change->n_deleted) {
        restart_clock(connection);
        if (evbuffer_get_length(output) == 0)
            connection->phase = READING;
    } else if (connection->phase == READING && change->n_added && status_written(output) != 100) {
        connection->phase = MISREAD;
        tend_soon(connection);
    }
}

static void forget(struct http_connection *connection)
{
    evbuffer_remove_cb(bufferevent_get_input(connection->buffers), on_input, connection);
    evbuffer_remove_cb(bufferevent_get_output(connection->buffers), on_output, connection);
    bufferevent_decref(connection->buffers);
    event_free(connection->tend);
    list_remove(&connection->node);
    connection->listener->count--;
    free(connection);
}

static void on_closed(struct evhttp_connection *http, void *arg)
{
    struct http_connection *connection = arg;

    (void)http;
    if (connection->closed)
        connection->closed(connection->arg);
    forget(connection);
}

/* evhttp 2.1 announces no new connection, but makes it the argument of its buffers' callbacks. */
static bool adopt(struct http_connection *connection)
{
    void *http = NULL;

    bufferevent_getcb(connection->buffers, NULL, NULL, NULL, &http);
    if (!http) {
        forget(connection);
        return false;
    }
    connection->http = http;
    evhttp_connection_set_closecb(http, on_closed, connection);
    return true;
}

static void close_connection(struct http_connection *connection)
{
    if (connection->http || adopt(connection))
        evhttp_connection_free(connection->http);
}

/* Of those with no call under way there is always one: the newcomer. */
static void make_room(struct http_listener *listener)
{
    LIST_EACH (node, &listener->connections) {
        struct http_connection *connection = CONTAINER_OF(node, struct http_connection, node);

        if (listener->count <= listener->settings.max_connections)
            return;
        if (connection->phase == PACED || (connection->phase != HELD && !connection->closed))
            close_connection(connection);
    }
}

static void discard_input(struct bufferevent *buffers, void *arg)
{
    struct evbuffer *input = bufferevent_get_input(buffers);

    (void)arg;
    evbuffer_drain(input, evbuffer_get_length(input));
}

static void finish_sending(struct bufferevent *buffers, void *arg)
{
    (void)arg;
    shutdown(bufferevent_getfd(buffers), SHUT_WR);
}

static void on_hangup(struct bufferevent *buffers, short what, void *arg)
{
    (void)buffers;
    (void)what;
    close_connection(arg);
}

/*
 * evhttp has queued an HTML page about a request that it could not read. This sends JSON instead,
 * and reads on until the caller hangs up, since closing on unread input would reset the answer.
 */
static void refuse(struct http_connection *connection)
{
    struct evbuffer *output = bufferevent_get_output(connection->buffers);
    int status = status_written(output);
    char text[128];
    char body[2 * sizeof text + 32];

    if (status == 413)
        snprintf(text, sizeof text, "the body is longer than %zu bytes",
                 connection->listener->settings.max_body);
    else
        snprintf(text, sizeof text, "the request is not HTTP, or its headers pass %d bytes",
                 HTTP_HEADERS_MAX);
    snprintf(body, sizeof body, "{\"error\": \"%s\", \"message\": \"%s\"}\n", text, text);
    status = status >= 400 ? status : 400;

    connection->phase = REFUSED;
    evbuffer_unfreeze(output, 1);
    evbuffer_drain(output, evbuffer_get_length(output));
    evbuffer_freeze(output, 1);
    evbuffer_add_printf(output,
                        "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                        status, http_status_phrase(status), strlen(body), body);
    discard_input(connection->buffers, NULL);
    bufferevent_setcb(connection->buffers, discard_input, finish_sending, on_hangup, connection);
    bufferevent_enable(connection->buffers, EV_READ | EV_WRITE);
    restart_clock(connection);
}

static void tend(evutil_socket_t fd, short what, void *arg)
{
    struct http_connection *connection = arg;

    (void)fd;
    if (connection->phase == ABANDONED || (what & EV_TIMEOUT)) {
        close_connection(connection);
    } else if (connection->phase == MISREAD) {
        refuse(connection);
    } else if (!connection->http && adopt(connection)) {
        restart_clock(connection);
        make_room(connection->listener);
    }
}

/* Returning NULL would make evhttp use buffers of its own; http_listener_hold() then refuses. */
static struct bufferevent *on_accept(struct event_base *base, void *arg)
{
    struct http_listener *listener = arg;
    struct http_connection *connection = calloc(1, sizeof *connection);
    struct bufferevent *buffers = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

    listener->starved = false;
    if (!connection || !buffers || !(connection->tend = evtimer_new(base, tend, connection))) {
        free(connection);
        return buffers;
    }
    connection->listener = listener;
    connection->buffers = buffers;
    bufferevent_incref(buffers);
    list_append(&listener->connections, &connection->node);
    listener->count++;
    if (!evbuffer_add_cb(bufferevent_get_input(buffers), on_input, connection) ||
        !evbuffer_add_cb(bufferevent_get_output(buffers), on_output, connection))
        connection->phase = ABANDONED;
    tend_soon(connection);
    return buffers;
}

struct http_connection *http_listener_hold(struct http_listener *listener,
                                           struct evhttp_request *request,
                                           void (*closed)(void *arg), void *arg)
{
    LIST_EACH (node, &listener->connections) {
        struct http_connection *connection = CONTAINER_OF(node, struct http_connection, node);

        if (connection->http != evhttp_request_get_connection(request) ||
            connection->phase == ABANDONED)
            continue;
        connection->phase = HELD;
        connection->closed = closed;
        connection->arg = arg;
        event_del(connection->tend);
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
    if (connection->phase == ABANDONED)
        return;
    connection->phase = REPLYING;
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
}

/* The timer is always pending, so that find_listener() can see it. */
static void resume_after(struct http_listener *listener, unsigned ms)
{
    struct timeval pause = timeval_of(ms);

    event_add(listener->resume, &pause);
}

static void resume_accepting(evutil_socket_t fd, short what, void *arg)
{
    struct http_listener *listener = arg;

    (void)fd;
    (void)what;
    evconnlistener_enable(listener->acceptor);
    resume_after(listener, LONG_PAUSE_MS);
}

struct listener_search {
    const struct evconnlistener *acceptor;
    struct http_listener *listener;
};

static int find_listener(const struct event_base *base, const struct event *event, void *arg)
{
    struct listener_search *search = arg;
    struct http_listener *listener = event_get_callback_arg(event);

    (void)base;
    if (event_get_callback(event) == resume_accepting && listener->acceptor == search->acceptor)
        search->listener = listener;
    return search->listener != NULL;
}

/*
 * Out of descriptors, the listener stays readable and would spin the loop. This callback's argument
 * is evhttp's, so the door is found through its timer.
 */
static void on_accept_error(struct evconnlistener *acceptor, void *arg)
{
    struct listener_search search = { acceptor, NULL };
    int cause = errno;

    (void)arg;
    event_base_foreach_event(evconnlistener_get_base(acceptor), find_listener, &search);
    if (!search.listener)
        return;
    if (!search.listener->starved)
        log_warn("cannot accept HTTP connections", FIELD_ADDR("listen", &search.listener->address),
                 FIELD_TEXT("error", strerror(cause)));
    search.listener->starved = true;
    evconnlistener_disable(acceptor);
    resume_after(search.listener, ACCEPT_PAUSE_MS);
}

static int listen_on(const struct addr *wanted, struct addr *bound, struct error *err)
{
    int family = addr_family(wanted);
    union socket_addr name;
    socklen_t len = addr_to_socket(wanted, family, &name);
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;
    int off = 0;

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        (family == AF_INET6 && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) != 0) ||
        bind(fd, &name.any, len) != 0 || listen(fd, BACKLOG) != 0 ||
        getsockname(fd, &name.any, &len) != 0) {
        error_errno(err, "cannot listen on %s", addr_text(wanted).text);
        fd_close(&fd);
        return -1;
    }
    *bound = addr_from_socket(&name.any);
    return fd;
}

struct http_listener *http_listener_new(struct event_base *base,
                                        const struct http_settings *settings,
                                        void (*request)(struct evhttp_request *request, void *arg),
                                        void *arg, struct error *err)
{
    struct addr address;
    int fd = listen_on(&settings->listen, &address, err);
    struct evconnlistener *acceptor = NULL;
    struct http_listener *listener;

    if (fd < 0)
        return NULL;
    listener = malloc(sizeof *listener);
    if (!listener)
        goto no_memory;
    *listener = (struct http_listener){ .settings = *settings, .address = address };
    list_init(&listener->connections);
    listener->http = evhttp_new(base);
    listener->resume = evtimer_new(base, resume_accepting, listener);
    acceptor = evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    if (!listener->http || !listener->resume || !acceptor ||
        !evhttp_bind_listener(listener->http, acceptor))
        goto no_memory;
    listener->acceptor = acceptor;
    evconnlistener_set_error_cb(acceptor, on_accept_error);
    evhttp_set_bevcb(listener->http, on_accept, listener);
    evhttp_set_gencb(listener->http, request, arg);
    evhttp_set_allowed_methods(listener->http, UINT16_MAX);
    evhttp_set_default_content_type(listener->http, NULL);
    evhttp_set_max_headers_size(listener->http, HTTP_HEADERS_MAX);
    evhttp_set_max_body_size(listener->http, (ev_ssize_t)settings->max_body);
    resume_after(listener, LONG_PAUSE_MS);
    return listener;

no_memory:
    if (acceptor)
        evconnlistener_free(acceptor);
    fd_close(&fd);
    http_listener_free(listener);
    error_no_memory(err);
    errno = ENOMEM;
    return NULL;
}

void http_listener_free(struct http_listener *listener)
{
    struct list *node;
    int fd;

    if (!listener)
        return;
    while ((node = list_first(&listener->connections))) {
        struct http_connection *connection = CONTAINER_OF(node, struct http_connection, node);
        struct evbuffer *output = bufferevent_get_output(connection->buffers);

        /* The loop has stopped, so this is the only chance for a reply given while stopping. */
        evbuffer_unfreeze(output, 1);
        if (connection->phase == REPLYING)
            evbuffer_write(output, bufferevent_getfd(connection->buffers));
        close_connection(connection);
    }
    fd = listener->acceptor ? evconnlistener_get_fd(listener->acceptor) : -1;
    if (listener->http)
        evhttp_free(listener->http);
    fd_close(&fd);
    if (listener->resume)
        event_free(listener->resume);
    free(listener);
}

struct addr http_listener_address(const struct http_listener *listener)
{
    return listener->address;
}
