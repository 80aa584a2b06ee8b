#include "transports/server/server.h"

#include "base/log.h"
#include "base/saved.h"
#include "engine/events.h"
#include "transports/server/dialler.h"
#include "transports/server/fronts.h"
#include "transports/server/seating.h"
#include "transports/server/sending.h"
#include "transports/server/steering.h"
#include "transports/server/upstream.h"

#include <stdlib.h>
#include <string.h>

struct server_sockets {
    struct dialler diallers[SERVERS_MAX]; /* By the backend's slot. */
    struct fronts *fronts;
    struct seating seating;
    size_t count;
    struct seats ports[];
};

static struct seats *port_at(const struct shard *shard, uint16_t port)
{
    struct server_sockets *sockets = shard->sockets;
    size_t index = (uint16_t)(port - shard->view.listen.port);

    return index < sockets->count ? &sockets->ports[index] : NULL;
}

static void follow_proof(struct session *session)
{
    struct server_sockets *sockets = session->shard->sockets;

    seating_follow(&sockets->seating, port_at(session->shard, session->view.peer.local.port),
                   session);
}

static void receive(struct shard *shard, const struct peer *sender, const uint8_t *data, size_t len,
                    struct marks marks)
{
    struct server_sockets *sockets = shard->sockets;
    struct session *moved = NULL;

    if (cidr_list_contains(&shard->spec->proxy_protocol_from, &sender->addr.ip))
        moved = fronts_receive(sockets->fronts, shard, sender, data, len, marks);
    else
        engine_receive_up(shard, sender, data, len, marks);
    if (moved && moved->proven)
        follow_proof(moved);
}

static void warn_of_one_queue(const struct shard *shard, const struct addr *addr, int lack,
                              bool *has_warned)
{
    if (lack && !*has_warned)
        log_warn("players have no queue of their own: a flood can cost them datagrams",
                 FIELD_TEXT("error", strerror(lack)), FIELD_ADDR("listen", addr),
                 FIELD_TEXT("route", shard->spec->name));
    *has_warned |= lack != 0;
}

static bool open_ports(struct shard *shard, const struct shard *before, struct error *err)
{
    struct server_sockets *sockets = shard->sockets;
    bool has_warned = false;

    for (struct addr addr = shard->view.listen; sockets->count < shard->spec->port_count;
         addr.port++) {
        const struct seats *old = before ? port_at(before, addr.port) : NULL;
        struct seats *port = &sockets->ports[sockets->count++];
        int lack = 0;

        list_init(&port->proven);
        if (!queues_open(&port->queues, shard, &addr, old ? &old->queues : NULL, &lack, err))
            return false;
        warn_of_one_queue(shard, &addr, lack, &has_warned);
    }
    shard->view.listen = sockets->ports[0].queues.strangers.listener.socket.bound;
    return true;
}

/* All but the ports. False without memory. */
static bool make_sockets(struct shard *shard, const struct shard *before)
{
    const struct route_spec *spec = shard->spec;
    struct server_sockets *sockets =
        calloc(1, sizeof *sockets + spec->port_count * sizeof(struct seats));

    if (!sockets)
        return false;
    for (size_t i = 0; i < SERVERS_MAX; i++)
        dialler_init(&sockets->diallers[i], &shard->backend_slots[i]);
    shard->sockets = sockets;
    sockets->fronts =
        before ? fronts_ref(((struct server_sockets *)before->sockets)->fronts) : fronts_new();
    return sockets->fronts && seating_init(&sockets->seating, shard, sockets->fronts);
}

static bool open_sockets(struct shard *shard, const struct shard *before, struct error *err)
{
    if (before && before->transport != shard->transport)
        before = NULL;
    return make_sockets(shard, before) ? open_ports(shard, before, err) : error_no_memory(err);
}

static void update_sockets(struct shard *shard)
{
    struct server_sockets *sockets = shard->sockets;

    for (size_t i = 0; i < sockets->count; i++) {
        struct queues *queues = &sockets->ports[i].queues;
        const struct udp_socket *sending = &queues->strangers.listener.socket;

        queues->take = shard->spec->proxy_protocol_from.count > 0 ? receive : engine_receive_up;
        sending_configure(shard->spec, sending->fd, sending->family);
        seating_retry(&sockets->seating, &sockets->ports[i]);
    }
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
        queues_start(&sockets->ports[i].queues);
}

static void pause_sockets(struct shard *shard)
{
    struct server_sockets *sockets = shard->sockets;

    seating_stop(&sockets->seating);
    for (size_t i = 0; i < sockets->count; i++)
        queues_pause(&sockets->ports[i].queues);
}

static void close_sockets(struct shard *shard)
{
    struct server_sockets *sockets = shard->sockets;

    if (!sockets)
        return;
    seating_stop(&sockets->seating);
    for (size_t i = 0; i < sockets->count; i++)
        queues_close(&sockets->ports[i].queues);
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
    struct seats *port = port_at(shard, to->local.port);

    if (to->front_port && !(to = fronts_sender_of(sockets->fronts, shard, to)))
        return DROP_UNREACHABLE;
    sending_mark(shard->spec, datagram);
    return port ? listener_send(&port->queues.strangers.listener, to, datagram) : DROP_NO_SOCKET;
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
        queues_count_overflow(&sockets->ports[i].queues);
    SESSION_EACH (session, shard)
        upstream_count_overflow(session);
}

static size_t count_seated(const struct shard *shard)
{
    const struct server_sockets *sockets = shard->sockets;
    size_t seated = 0;

    for (size_t i = 0; i < sockets->count; i++)
        seated += sockets->ports[i].seated;
    return seated;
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

static void keep_ports(struct shard *shard, uint32_t number, struct saved *saved)
{
    struct server_sockets *sockets = shard->sockets;
    struct addr addr = shard->view.listen;
    bool has_warned = false;
    size_t i = 0;

    for (; i < shard->spec->port_count && saved_enter(saved, number, true); i++, addr.port++) {
        struct seats *port = &sockets->ports[i];
        int lack = 0;

        queues_keep(&port->queues, shard, &addr, &lack, saved);
        if (saved->restoring) {
            sockets->count++;
            list_init(&port->proven);
            port->queues.take = receive;
        }
        if (port->queues.keys) {
            SAVED_UP_TO(saved, 20, port->seated, STEERING_KEYS_MAX);
            SAVED_BOOL(saved, 21, port->overfull);
        }
        warn_of_one_queue(shard, &addr, lack, &has_warned);
        saved_leave(saved);
    }
    if (i < shard->spec->port_count)
        saved_fail(saved, "port %u is missing", addr.port);
}

static void keep_sockets(struct shard *shard, struct saved *saved)
{
    if (saved->restoring && !make_sockets(shard, NULL)) {
        saved_fail_no_memory(saved);
        return;
    }
    keep_ports(shard, 1, saved);
    for (size_t i = 0; i < shard->backend_count && saved_enter(saved, 2, true); i++) {
        dialler_keep(dialler_of(shard->backends[i]), saved);
        saved_leave(saved);
    }
    if (saved_enter(saved, 3, true)) {
        fronts_keep(((struct server_sockets *)shard->sockets)->fronts, saved);
        saved_leave(saved);
    }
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
    .proof_changed = follow_proof,
    .count_seated = count_seated,
    .review = review_sessions,
    .pause = pause_sockets,
    .count_overflow = count_overflow,
    .keep = keep_sockets,
    .keep_session = upstream_keep,
    .send_public = send_public,
    .ask_server = ask_server,
};
