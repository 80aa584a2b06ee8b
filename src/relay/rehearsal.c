#include "relay/rehearsal.h"

#include "base/file.h"
#include "io/udp.h"
#include "relay/revival.h"
#include "relay/state.h"

static bool was_ours(const struct relay *relay, const struct addr *addr)
{
    LIST_EACH_OF (struct saved_route, head, &relay->saved_routes, node)
        if (!head->waits && listeners_clash(&head->listen, head->port_count, addr, 1))
            return true;
    return false;
}

static bool try_ports(struct shard *shard, const struct shard *before, struct error *err)
{
    struct addr addr = shard->view.listen;

    (void)before;
    for (size_t i = 0; i < shard->spec->port_count; i++, addr.port++) {
        struct udp_socket socket = { .fd = -1 };

        if (!was_ours(shard->transport_shared, &addr) && !udp_listen(&socket, &addr, -1, err))
            return false;
        fd_close(&socket.fd);
    }
    return true;
}

static void skip_sockets(struct shard *shard, struct saved *saved)
{
    (void)shard;
    (void)saved;
}

static bool skip_socket(struct session *session, struct saved *saved)
{
    (void)session;
    (void)saved;
    return true;
}

static enum drop discard(struct session *session, enum direction direction,
                         struct tx_datagram *datagram)
{
    (void)session;
    (void)direction;
    (void)datagram;
    return DROP_NO_SOCKET;
}

const struct transport rehearsal_transport = {
    .open = try_ports,
    .transmit = discard,
    .keep = skip_sockets,
    .keep_session = skip_socket,
};
