#include "transports/server/server.h"

#include "engine/events.h"
#include "transports/listener.h"
#include "transports/server/dialler.h"
#include "transports/server/fronts.h"
#include "transports/server/sending.h"
#include "transports/server/upstream.h"

#include <fcntl.h>
#include <stdlib.h>

struct server_sockets {
    struct dialler diallers[SERVERS_MAX]; /* By the backend's slot. */
    struct fronts *fronts;
    size_t count;
    struct listener listeners[];
};

static struct listener *listener_at(const struct shard *shard, uint16_t port)
{
    struct server_sockets *sockets = shard->sockets;
    size_t index = (uint16_t)(port - shard->view.listen.port);

    return index < sockets->count ? &sockets->listeners[index] : NULL;
}

static void receive(struct shard *shard, const struct peer *sender, const uint8_t *data, size_t len,
                    struct marks marks)
{
    struct server_sockets *sockets = shard->sockets;

    if (cidr_list_contains(&shard->spec->proxy_protocol_from, &sender->addr.ip))
        fronts_receive(sockets->fronts, shard, sender, data, len, marks);
    else
        engine_receive_up(shard, sender, data, len, marks);
}

static void on_listener(struct watch *watch)
{
    struct listener *listener = CONTAINER_OF(watch, struct listener, watch);
    bool has_fronts = listener->shard->spec->proxy_protocol_from.count > 0;

    if (listener_read(listener, has_fronts ? receive : engine_receive_up))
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
    struct addr addr = shard->view.listen;

    if (!sockets)
        return error_no_memory(err);
    for (size_t i = 0; i < SERVERS_MAX; i++)
        dialler_init(&sockets->diallers[i], &shard->backend_slots[i]);
    shard->sockets = sockets;
    if (before && before->transport != shard->transport)
        before = NULL;
    sockets->fronts =
        before ? fronts_ref(((struct server_sockets *)before->sockets)->fronts) : fronts_new();
    if (!sockets->fronts)
        return error_no_memory(err);
    for (; sockets->count < spec->port_count; addr.port++) {
        struct listener *listener = &sockets->listeners[sockets->count++];

        *listener = (struct listener){ .watch.fd = -1, .shard = shard };
        if (!open_listener(listener, &addr, before ? listener_at(before, addr.port) : NULL, err))
            return false;
    }
    shard->view.listen = sockets->listeners[0].socket.bound;
    return true;
}

static void update_sockets(struct shard *shard)
{
    struct server_sockets *sockets = shard->sockets;

    for (size_t i = 0; i < sockets->count; i++)
        sending_configure(shard->spec, sockets->listeners[i].socket.fd,
                          sockets->listeners[i].socket.family);
    for (size_t i = 0; i < SERVERS_MAX; i++)
        dialler_update(&sockets->diallers[i]);
    SESSION_EACH (session, shard)
        upstream_update(session);
}

static void start_sockets(struct shard *shard)
{
    struct server_sockets *sockets = shard->sockets;

    update_sockets(shard);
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
    for (size_t i = 0; i < SERVERS_MAX; i++)
        dialler_close(&sockets->diallers[i]);
    fronts_unref(sockets->fronts);
    free(sockets);
    shard->sockets = NULL;
}

static enum drop send_public(struct shard *shard, const struct peer *to,
                             struct tx_datagram *datagram)
{
    struct server_sockets *sockets = shard->sockets;
    struct listener *listener = listener_at(shard, to->local.port);

    if (to->front_port && !(to = fronts_sender_of(sockets->fronts, shard, to)))
        return DROP_UNREACHABLE;
    sending_mark(shard->spec, datagram);
    return listener ? listener_send(listener, to, datagram) : DROP_NO_SOCKET;
}

static enum drop transmit(struct session *session, enum direction direction,
                          struct tx_datagram *datagram)
{
    if (direction == DOWN)
        return send_public(session->shard, &session->view.peer, datagram);
    upstream_send(session->shard, upstream_of(session)->watch.fd, &session->view.peer,
                  upstream_of(session)->answered, datagram);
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

static struct dialler *dialler_of(const struct backend *backend)
{
    struct server_sockets *sockets = backend->shard->sockets;

    return &sockets->diallers[backend - backend->shard->backend_slots];
}

static void review_sessions(struct shard *shard)
{
    for (size_t i = 0; i < shard->backend_count; i++)
        dialler_review(dialler_of(shard->backends[i]));
}

static enum drop ask_server(struct backend *backend, struct tx_datagram *datagram)
{
    return dialler_ask(dialler_of(backend), datagram);
}

const struct transport server_transport = {
    .session_size = sizeof(struct upstream),
    .open = open_sockets,
    .start = start_sockets,
    .close = close_sockets,
    .connect = upstream_connect,
    .hang_up = upstream_hang_up,
    .transmit = transmit,
    .update = update_sockets,
    .rebind = upstream_rebind,
    .rebind_address = upstream_rebind_address,
    .review = review_sessions,
    .pause = pause_sockets,
    .count_overflow = count_overflow,
    .send_public = send_public,
    .ask_server = ask_server,
};
