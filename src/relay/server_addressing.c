/* The usual addressing: a listener for each port, and behind it a socket for each session. */
#include "relay/addressing.h"

#include "base/file.h"
#include "relay/call.h"
#include "relay/listener.h"
#include "relay/upstream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

struct server_sockets {
    struct route *route;
    /* The route's own way to its server, opened when a protocol first asks. */
    struct watch asker;
    struct addr asked;
    size_t count;
    struct listener listeners[];
};

static struct listener *listener_at(const struct route *route, uint16_t port)
{
    struct server_sockets *sockets = route->sockets;
    size_t index = (uint16_t)(port - route->view.listen.port);

    return index < sockets->count ? &sockets->listeners[index] : NULL;
}

static void on_listener(struct watch *watch)
{
    struct listener *listener = CONTAINER_OF(watch, struct listener, watch);

    if (listener_read(listener, route_receive))
        worker_note_backlog(listener->route->worker, watch);
}

static bool open_listener(struct listener *listener, const struct addr *addr,
                          const struct listener *old, struct error *err)
{
    if (old && addr_equal(&old->socket.bound, addr)) {
        listener->socket = old->socket;
        listener->socket.fd = fcntl(old->socket.fd, F_DUPFD_CLOEXEC, 0);
        udp_take_overflow(old->socket.fd, &listener->overflow);
    } else if (!udp_listen(&listener->socket, addr, old ? old->socket.fd : -1, err)) {
        return false;
    }
    listener->watch = (struct watch){ listener->socket.fd, on_listener };
    return (listener->watch.fd >= 0 &&
            worker_watch_paused(listener->route->worker, &listener->watch)) ||
           error_errno(err, "cannot listen on \"%s\"", addr_text(addr).text);
}

static bool open_sockets(struct route *route, const struct route *before, struct error *err)
{
    const struct route_spec *spec = route->spec;
    struct server_sockets *sockets =
        calloc(1, sizeof *sockets + spec->port_count * sizeof(struct listener));
    struct addr addr = spec->listen;

    if (!sockets)
        return error_no_memory(err);
    *sockets = (struct server_sockets){ .route = route, .asker.fd = -1 };
    route->sockets = sockets;
    if (before && before->addressing != route->addressing)
        before = NULL;
    for (; sockets->count < spec->port_count; addr.port++) {
        struct listener *listener = &sockets->listeners[sockets->count++];

        *listener = (struct listener){ .watch.fd = -1, .route = route };
        if (!open_listener(listener, &addr, before ? listener_at(before, addr.port) : NULL, err))
            return false;
    }
    route->view.listen = sockets->listeners[0].socket.bound;
    return true;
}

static void start_sockets(struct route *route)
{
    struct server_sockets *sockets = route->sockets;

    for (size_t i = 0; i < sockets->count; i++)
        worker_resume(route->worker, &sockets->listeners[i].watch);
}

static void close_sockets(struct route *route)
{
    struct server_sockets *sockets = route->sockets;

    if (!sockets)
        return;
    for (size_t i = 0; i < sockets->count; i++)
        worker_close(route->worker, &sockets->listeners[i].watch);
    worker_close(route->worker, &sockets->asker);
    free(sockets);
    route->sockets = NULL;
}

static enum drop send_public(struct route *route, const struct peer *to, struct parcel *parcel)
{
    const struct listener *listener = listener_at(route, to->local.port);

    if (!listener)
        return DROP_NO_SOCKET;
    outbox_add(&route->worker->outbox, &listener->socket, to, parcel);
    return DROP_NONE;
}

static enum drop transmit(struct session *session, enum direction direction, struct parcel *parcel)
{
    if (direction == DOWN)
        return send_public(session->route, &session->view.peer, parcel);
    upstream_send(session->route, session->upstream.fd, &session->view.peer, parcel);
    return DROP_NONE;
}

static void count_overflow(struct route *route)
{
    struct server_sockets *sockets = route->sockets;

    for (size_t i = 0; i < sockets->count; i++)
        listener_count_overflow(&sockets->listeners[i]);
    LIST_EACH (node, &route->by_age)
        upstream_count_overflow(CONTAINER_OF(node, struct session, by_age));
}

static void on_answer(struct watch *watch)
{
    struct route *route = CONTAINER_OF(watch, struct server_sockets, asker)->route;
    struct inbox *inbox = &route->worker->inbox;
    struct call call;

    if (inbox_read_connected(inbox, watch->fd, 1) < 0) {
        route->traffic[UP].bounced += errno != EAGAIN;
        return;
    }
    worker_read_clock(route->worker);
    route->traffic[DOWN].received++;
    route->traffic[DOWN].received_bytes += inbox->lengths[0];
    route->traffic[DOWN].dropped[DROP_ABSORBED]++;
    call = call_for_route(route, NULL);
    if (route->protocol->answer)
        route->protocol->answer(&call.ctx, inbox->slots[0], inbox->lengths[0]);
    call_finish(&call);
}

static enum drop ask_server(struct route *route, struct parcel *parcel)
{
    struct server_sockets *sockets = route->sockets;
    struct watch *asker = &sockets->asker;

    if (!addr_equal(&sockets->asked, &route->view.server))
        worker_close(route->worker, asker);
    if (asker->fd < 0) {
        sockets->asked = route->view.server;
        *asker = (struct watch){ udp_open(addr_family(&sockets->asked)), on_answer };
        if (asker->fd < 0)
            return DROP_NO_SOCKET;
        if (!udp_connect(asker->fd, &sockets->asked) || !worker_watch(route->worker, asker)) {
            fd_close(&asker->fd);
            return DROP_UNREACHABLE;
        }
    }
    upstream_send(route, asker->fd, NULL, parcel);
    return DROP_NONE;
}

const struct addressing server_addressing = {
    .open = open_sockets,
    .start = start_sockets,
    .close = close_sockets,
    .connect = upstream_connect,
    .hang_up = upstream_hang_up,
    .transmit = transmit,
    .rebind = upstream_rebind,
    .count_overflow = count_overflow,
    .send_public = send_public,
    .ask_server = ask_server,
};
