#include "transports/server/server.h"

#include "base/file.h"
#include "base/log.h"
#include "engine/events.h"
#include "engine/probing.h"
#include "transports/listener.h"
#include "transports/server/upstream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#define ASKER_REVIEW_NS (250 * NS_PER_MS)

struct server_sockets {
    struct shard *shard;
    /* The route's own way to its server, opened when a protocol first asks. */
    struct watch asker;
    struct addr asked;
    uint64_t unanswered_since_ns; /* Of the asker's questions; 0 if the last was answered. */
    bool cut_off;                 /* The kernel has no route to the server. */
    size_t count;
    struct listener listeners[];
};

static struct listener *listener_at(const struct shard *shard, uint16_t port)
{
    struct server_sockets *sockets = shard->sockets;
    size_t index = (uint16_t)(port - shard->view.listen.port);

    return index < sockets->count ? &sockets->listeners[index] : NULL;
}

static void on_listener(struct watch *watch)
{
    struct listener *listener = CONTAINER_OF(watch, struct listener, watch);

    if (listener_read(listener, engine_receive_up))
        worker_note_backlog(listener->shard->worker, watch);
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
    worker_want_arrivals(listener->shard->worker, listener->watch.fd);
    return (listener->watch.fd >= 0 &&
            worker_watch_paused(listener->shard->worker, &listener->watch)) ||
           error_errno(err, "cannot listen on \"%s\"", addr_text(addr).text);
}

static bool open_sockets(struct shard *shard, const struct shard *before, struct error *err)
{
    const struct route_spec *spec = shard->spec;
    struct server_sockets *sockets =
        calloc(1, sizeof *sockets + spec->port_count * sizeof(struct listener));
    struct addr addr = spec->listen;

    if (!sockets)
        return error_no_memory(err);
    *sockets = (struct server_sockets){ .shard = shard, .asker.fd = -1 };
    shard->sockets = sockets;
    if (before && before->transport != shard->transport)
        before = NULL;
    for (; sockets->count < spec->port_count; addr.port++) {
        struct listener *listener = &sockets->listeners[sockets->count++];

        *listener = (struct listener){ .watch.fd = -1, .shard = shard };
        if (!open_listener(listener, &addr, before ? listener_at(before, addr.port) : NULL, err))
            return false;
    }
    shard->view.listen = sockets->listeners[0].socket.bound;
    return true;
}

static void start_sockets(struct shard *shard)
{
    struct server_sockets *sockets = shard->sockets;

    for (size_t i = 0; i < sockets->count; i++)
        worker_resume(shard->worker, &sockets->listeners[i].watch);
}

static void pause_sockets(struct shard *shard)
{
    struct server_sockets *sockets = shard->sockets;

    for (size_t i = 0; i < sockets->count; i++)
        worker_pause(shard->worker, &sockets->listeners[i].watch);
}

static void close_sockets(struct shard *shard)
{
    struct server_sockets *sockets = shard->sockets;

    if (!sockets)
        return;
    for (size_t i = 0; i < sockets->count; i++)
        worker_close(shard->worker, &sockets->listeners[i].watch);
    worker_close(shard->worker, &sockets->asker);
    free(sockets);
    shard->sockets = NULL;
}

static enum drop send_public(struct shard *shard, const struct peer *to,
                             struct tx_datagram *datagram)
{
    struct listener *listener = listener_at(shard, to->local.port);

    return listener ? listener_send(listener, to, datagram) : DROP_NO_SOCKET;
}

static enum drop transmit(struct session *session, enum direction direction,
                          struct tx_datagram *datagram)
{
    if (direction == DOWN)
        return send_public(session->shard, &session->view.peer, datagram);
    upstream_send(session->shard, upstream_of(session)->watch.fd, &session->view.peer, datagram);
    return DROP_NONE;
}

static void count_overflow(struct shard *shard)
{
    struct server_sockets *sockets = shard->sockets;

    for (size_t i = 0; i < sockets->count; i++)
        listener_count_overflow(&sockets->listeners[i]);
    SESSION_EACH (session, shard)
        upstream_count_overflow(session);
}

static void on_answer(struct watch *watch)
{
    struct server_sockets *sockets = CONTAINER_OF(watch, struct server_sockets, asker);
    struct shard *shard = sockets->shard;
    struct inbox *inbox = &shard->worker->inbox;

    if (inbox_read_connected(inbox, watch->fd, 1) < 0) {
        shard->traffic[UP].bounced += errno != EAGAIN;
        return;
    }
    worker_read_clock(shard->worker);
    sockets->unanswered_since_ns = 0;
    engine_receive_answer(shard, inbox->slots[0], inbox->lengths[0]);
}

/* False if it is not known, or cannot have changed. */
static bool find_own_address(struct shard *shard, struct ip *own)
{
    struct server_sockets *sockets = shard->sockets;
    bool was_cut_off = sockets->cut_off;
    bool found;

    if (ip_is_loopback(&shard->backend.addr.ip))
        return false;
    found = udp_source_toward(&shard->backend.addr, own);
    sockets->cut_off =
        !found && (errno == ENETUNREACH || errno == EHOSTUNREACH || errno == EADDRNOTAVAIL);
    if (sockets->cut_off)
        probing_observe_health(shard, HEALTH_DOWN);
    if (sockets->cut_off && !was_cut_off)
        log_warn("there is no route to the server", FIELD_ADDR("server", &shard->backend.addr),
                 FIELD_TEXT("route", shard->spec->name));
    return found;
}

static void warn_of_own_address(struct shard *shard, const struct ip *was, const struct ip *own)
{
    if (shard_may_warn(shard))
        log_warn("own address toward the server changed: dialling again",
                 FIELD_TEXT("source", ip_text(own).text), FIELD_TEXT("was", ip_text(was).text),
                 FIELD_ADDR("server", &shard->backend.addr),
                 FIELD_TEXT("route", shard->spec->name));
}

/* A connected socket keeps the address that it was dialled from, even one that is gone. */
static void review_sessions(struct shard *shard)
{
    struct ip own;
    struct ip was = { 0 };
    bool is_gone = false;
    bool dialled = false;

    if (shard->backend.pool.enabled || !find_own_address(shard, &own))
        return;
    SESSION_EACH (session, shard) {
        if (session->state != SESSION_LIVE || ip_equal(&session->view.source.ip, &own) ||
            session_is_superseded(session))
            continue;
        if (!ip_equal(&was, &session->view.source.ip)) {
            was = session->view.source.ip;
            is_gone = !udp_is_local(&was);
        }
        session_collect(session);
        if (!is_gone && !session_retries_in_vain(session))
            continue;
        if (!dialled)
            warn_of_own_address(shard, &was, &own);
        dialled = true;
        upstream_rebind(session);
    }
}

static bool asker_is_stale(struct shard *shard)
{
    struct server_sockets *sockets = shard->sockets;
    uint64_t now_ns = shard->worker->now_ns;
    struct ip was;
    struct ip own;

    if (!addr_equal(&sockets->asked, &shard->backend.addr))
        return true;
    if (!sockets->unanswered_since_ns)
        sockets->unanswered_since_ns = now_ns;
    if (now_ns - sockets->unanswered_since_ns < ASKER_REVIEW_NS)
        return false;
    sockets->unanswered_since_ns = now_ns;
    was = udp_local_addr(sockets->asker.fd).ip;
    if (!find_own_address(shard, &own) || ip_equal(&was, &own))
        return false;
    warn_of_own_address(shard, &was, &own);
    return true;
}

static enum drop ask_server(struct shard *shard, struct tx_datagram *datagram)
{
    struct server_sockets *sockets = shard->sockets;
    struct watch *asker = &sockets->asker;

    if (asker->fd >= 0 && asker_is_stale(shard))
        worker_close(shard->worker, asker);
    if (asker->fd < 0) {
        sockets->asked = shard->backend.addr;
        *asker = (struct watch){ udp_open(addr_family(&sockets->asked)), on_answer };
        if (asker->fd < 0)
            return DROP_NO_SOCKET;
        if (!udp_connect(asker->fd, &sockets->asked) || !worker_watch(shard->worker, asker)) {
            fd_close(&asker->fd);
            return DROP_UNREACHABLE;
        }
    }
    upstream_send(shard, asker->fd, NULL, datagram);
    return DROP_NONE;
}

const struct transport server_transport = {
    .session_size = sizeof(struct upstream),
    .open = open_sockets,
    .start = start_sockets,
    .close = close_sockets,
    .connect = upstream_connect,
    .hang_up = upstream_hang_up,
    .transmit = transmit,
    .rebind = upstream_rebind,
    .rebind_address = upstream_rebind_address,
    .review = review_sessions,
    .pause = pause_sockets,
    .count_overflow = count_overflow,
    .send_public = send_public,
    .ask_server = ask_server,
};
