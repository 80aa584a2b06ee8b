/* The usual addressing: a listener for each port, and behind it a socket for each session. */
#include "engine/transport.h"

#include "base/file.h"
#include "base/log.h"
#include "engine/call.h"
#include "offload/sessions.h"
#include "transports/listener.h"
#include "transports/server/upstream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#define ASKER_REVIEW_NS (250 * NS_PER_MS)

struct server_sockets {
    struct route *route;
    /* The route's own way to its server, opened when a protocol first asks. */
    struct watch asker;
    struct addr asked;
    uint64_t unanswered_since_ns; /* Of the asker's questions; 0 if the last was answered. */
    bool cut_off;                 /* The kernel has no route to the server. */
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
    if (before && before->transport != route->transport)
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

static void pause_sockets(struct route *route)
{
    struct server_sockets *sockets = route->sockets;

    for (size_t i = 0; i < sockets->count; i++)
        worker_pause(route->worker, &sockets->listeners[i].watch);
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

static enum drop send_public(struct route *route, const struct peer *to,
                             struct tx_datagram *datagram)
{
    struct listener *listener = listener_at(route, to->local.port);

    return listener ? listener_send(listener, to, datagram) : DROP_NO_SOCKET;
}

static enum drop transmit(struct session *session, enum direction direction,
                          struct tx_datagram *datagram)
{
    if (direction == DOWN)
        return send_public(session->route, &session->view.peer, datagram);
    upstream_send(session->route, session->upstream.fd, &session->view.peer, datagram);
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
    struct server_sockets *sockets = CONTAINER_OF(watch, struct server_sockets, asker);
    struct route *route = sockets->route;
    struct inbox *inbox = &route->worker->inbox;
    struct call call;

    if (inbox_read_connected(inbox, watch->fd, 1) < 0) {
        route->traffic[UP].bounced += errno != EAGAIN;
        return;
    }
    worker_read_clock(route->worker);
    sockets->unanswered_since_ns = 0;
    route->traffic[DOWN].received++;
    route->traffic[DOWN].received_bytes += inbox->lengths[0];
    route->traffic[DOWN].dropped[DROP_ABSORBED]++;
    call = call_for_route(route, NULL);
    if (route->protocol->answer)
        route->protocol->answer(&call.ctx, inbox->slots[0], inbox->lengths[0]);
    call_finish(&call);
}

/* False if it is not known, or cannot have changed. */
static bool find_own_address(struct route *route, struct ip *own)
{
    struct server_sockets *sockets = route->sockets;
    bool was_cut_off = sockets->cut_off;
    bool found;

    if (ip_is_loopback(&route->view.server.ip))
        return false;
    found = udp_source_toward(&route->view.server, own);
    sockets->cut_off =
        !found && (errno == ENETUNREACH || errno == EHOSTUNREACH || errno == EADDRNOTAVAIL);
    if (sockets->cut_off)
        route_observe_health(route, HEALTH_DOWN);
    if (sockets->cut_off && !was_cut_off)
        log_warn("there is no route to the server", FIELD_ADDR("server", &route->view.server),
                 FIELD_TEXT("route", route->spec->name));
    return found;
}

static void warn_of_own_address(struct route *route, const struct ip *was, const struct ip *own)
{
    if (route_may_warn(route))
        log_warn("own address toward the server changed: dialling again",
                 FIELD_TEXT("source", ip_text(own).text), FIELD_TEXT("was", ip_text(was).text),
                 FIELD_ADDR("server", &route->view.server), FIELD_TEXT("route", route->spec->name));
}

/* A connected socket keeps the address that it was dialled from, even one that is gone. */
static void review_sessions(struct route *route)
{
    struct ip own;
    struct ip was = { 0 };
    bool is_gone = false;
    bool dialled = false;

    if (route->pool.enabled || !find_own_address(route, &own))
        return;
    LIST_EACH (node, &route->by_age) {
        struct session *session = CONTAINER_OF(node, struct session, by_age);

        if (session->state != SESSION_LIVE || ip_equal(&session->view.source.ip, &own) ||
            session_is_superseded(session))
            continue;
        if (!ip_equal(&was, &session->view.source.ip)) {
            was = session->view.source.ip;
            is_gone = !udp_is_local(&was);
        }
        offload_collect(session);
        if (!is_gone && !session_retries_in_vain(session))
            continue;
        if (!dialled)
            warn_of_own_address(route, &was, &own);
        dialled = true;
        offload_take_back(session);
        upstream_rebind(session);
    }
}

static bool asker_is_stale(struct route *route)
{
    struct server_sockets *sockets = route->sockets;
    uint64_t now_ns = route->worker->now_ns;
    struct ip was;
    struct ip own;

    if (!addr_equal(&sockets->asked, &route->view.server))
        return true;
    if (!sockets->unanswered_since_ns)
        sockets->unanswered_since_ns = now_ns;
    if (now_ns - sockets->unanswered_since_ns < ASKER_REVIEW_NS)
        return false;
    sockets->unanswered_since_ns = now_ns;
    was = udp_local_addr(sockets->asker.fd).ip;
    if (!find_own_address(route, &own) || ip_equal(&was, &own))
        return false;
    warn_of_own_address(route, &was, &own);
    return true;
}

static enum drop ask_server(struct route *route, struct tx_datagram *datagram)
{
    struct server_sockets *sockets = route->sockets;
    struct watch *asker = &sockets->asker;

    if (asker->fd >= 0 && asker_is_stale(route))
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
    upstream_send(route, asker->fd, NULL, datagram);
    return DROP_NONE;
}

const struct transport server_transport = {
    .open = open_sockets,
    .start = start_sockets,
    .close = close_sockets,
    .connect = upstream_connect,
    .hang_up = upstream_hang_up,
    .transmit = transmit,
    .rebind = upstream_rebind,
    .review = review_sessions,
    .pause = pause_sockets,
    .count_overflow = count_overflow,
    .send_public = send_public,
    .ask_server = ask_server,
};
