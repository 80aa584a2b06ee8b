#include "support/fake_transport.h"

#include "base/saved.h"
#include "support/fake_host.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_SOURCE_PORT = 40000 };

static bool open_route(struct shard *shard, const struct shard *before, struct error *err)
{
    const struct fake_host *host = shard->transport_shared;

    (void)before;
    if (!host->taken_port || shard->view.listen.port != host->taken_port)
        return true;
    error_set(err, "cannot listen on \"%s\"", addr_text(&shard->view.listen).text);
    errno = EADDRINUSE;
    return false;
}

static void do_nothing(struct shard *shard)
{
    (void)shard;
}

/* The lowest free port, so that a test can have one given out again. */
static enum drop connect_session(struct session *session)
{
    struct fake_host *host = session->shard->transport_shared;
    uint16_t index = 0;

    if (host->sockets == host->sockets_max)
        return DROP_NO_SOCKET;
    while (host->source_ports[index])
        index++;
    host->source_ports[index] = true;
    host->sockets++;
    session->server = shard_server_for(session->backend, &session->view.peer);
    session->view.source =
        (struct addr){ ip_from_v4(INADDR_LOOPBACK), (uint16_t)(FIRST_SOURCE_PORT + index) };
    return DROP_NONE;
}

static void keep_route(struct shard *shard, struct saved *saved)
{
    struct error err;

    if (saved->restoring && !open_route(shard, NULL, &err))
        saved_fail(saved, "%s", err.text);
}

static bool keep_session(struct session *session, struct saved *saved)
{
    struct fake_host *host = session->shard->transport_shared;
    uint16_t index = (uint16_t)(session->view.source.port - FIRST_SOURCE_PORT);

    if (!saved->restoring)
        return true;
    if (host->sockets >= host->sockets_max || index >= FAKE_PORTS || host->source_ports[index])
        return false;
    host->source_ports[index] = true;
    host->sockets++;
    return true;
}

static void hang_up(struct session *session)
{
    struct fake_host *host = session->shard->transport_shared;

    host->source_ports[session->view.source.port - FIRST_SOURCE_PORT] = false;
    host->sockets--;
}

static enum drop leave(struct shard *shard, enum fake_exit exit, struct addr client,
                       struct addr server, const struct tx_datagram *sent)
{
    struct fake_host *host = shard->transport_shared;
    struct fake_datagram *datagram;

    if (host->is_dying)
        return DROP_UNREACHABLE;
    datagram = calloc(1, sizeof *datagram + sent->len);
    assert(datagram);
    *datagram = (struct fake_datagram){ NULL, client, server, sent->len };
    if (sent->len > 0)
        memcpy(datagram->data, sent->data, sent->len);
    *(host->first[exit] ? &host->last[exit]->next : &host->first[exit]) = datagram;
    host->last[exit] = datagram;
    sent->traffic->forwarded++;
    if (sent->counts)
        sent->counts->forwarded++;
    return DROP_NONE;
}

static enum drop transmit(struct session *session, enum direction direction,
                          struct tx_datagram *datagram)
{
    return leave(session->shard, (enum fake_exit)direction, session->view.peer.addr,
                 session->server, datagram);
}

static enum drop send_public(struct shard *shard, const struct peer *to,
                             struct tx_datagram *datagram)
{
    return leave(shard, FAKE_PUBLIC, to->addr, (struct addr){ 0 }, datagram);
}

static enum drop ask_server(struct backend *backend, struct tx_datagram *datagram)
{
    return leave(backend->shard, FAKE_ASKED, (struct addr){ 0 }, backend->addr, datagram);
}

const struct transport fake_transport = {
    .open = open_route,
    .start = do_nothing,
    .close = do_nothing,
    .connect = connect_session,
    .hang_up = hang_up,
    .transmit = transmit,
    .keep = keep_route,
    .keep_session = keep_session,
    .send_public = send_public,
    .ask_server = ask_server,
};
