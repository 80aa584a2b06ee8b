/*
 * A flow is one of the program's sockets and one remote address, and lives as long as its session.
 * That session's peer holds the client as `addr`, the server as `local`, and the flow's number as
 * `interface`, since two sockets may share an address.
 */
#include "transports/shim/flows.h"

#include "base/file.h"
#include "engine/events.h"
#include "engine/links.h"
#include "engine/output.h"
#include "transports/lab/lab.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DNS_PORT = 53 };

struct ends {
    int real_fd;
    struct addr remote;
    uint16_t padding;
};

struct port_pair {
    uint16_t own;
    uint16_t remote;
};

struct flow {
    struct table_node by_ends;
    struct table_node by_number;
    struct table_node by_ports;
    struct list node;
    struct ends ends;
    struct port_pair ports;
    struct shim_socket *sock;
    struct session *session; /* NULL only while its first datagram is being admitted. */
    struct peer peer;
    struct addr bound;
    enum direction outbound;
    /* A link holds only payloads, so each leaves with the latest address and ancillary data. */
    struct handover latest[DIRECTIONS];

    /* After a rebind, a program that is the client talks through another socket... */
    struct watch detour;
    /* ...and one that is the server sees its client at this made-up port. */
    struct ends alias;
    struct table_node by_alias;
    struct deferred_free deferred_free;
};

bool flows_init(struct shim_server *server)
{
    return TABLE_INIT(&server->flows_by_ends, struct flow, by_ends, ends) &&
           TABLE_INIT(&server->flows_by_alias, struct flow, by_alias, alias) &&
           TABLE_INIT(&server->flows_by_ports, struct flow, by_ports, ports) &&
           TABLE_INIT(&server->flows_by_number, struct flow, by_number, peer.interface);
}

void flows_fini(struct shim_server *server)
{
    table_fini(&server->flows_by_ends);
    table_fini(&server->flows_by_alias);
    table_fini(&server->flows_by_ports);
    table_fini(&server->flows_by_number);
}

static struct flow *flow_numbered(const struct shim_server *server, uint32_t number)
{
    return table_find(&server->flows_by_number, &number);
}

static struct flow *flow_of(const struct session *session)
{
    return flow_numbered(session->shard->sockets, session->view.peer.interface);
}

/* What listings and recordings call the program's end: in the remote end's family, at least. */
static struct addr shown_address(struct addr bound, const struct addr *remote)
{
    if (ip_is_any(&bound.ip) && ip_is_v4(&remote->ip))
        bound.ip = ip_from_v4(ip_is_loopback(&remote->ip) ? INADDR_LOOPBACK : INADDR_ANY);
    else if (ip_is_any(&bound.ip) && ip_is_loopback(&remote->ip))
        bound.ip = remote->ip;
    return bound;
}

static struct peer peer_of(const struct addr *bound, const struct addr *remote, bool sending)
{
    struct addr own = shown_address(*bound, remote);

    return sending ? (struct peer){ own, *remote } : (struct peer){ *remote, own };
}

static struct flow *flow_new(struct shim_socket *sock, const struct addr *bound,
                             const struct addr *remote, bool sending)
{
    struct shim_server *server = sock->server;
    struct flow *flow = malloc(sizeof *flow);

    if (!flow)
        return NULL;
    *flow = (struct flow){ .ends = { sock->real.fd, *remote },
                           .ports = { bound->port, remote->port },
                           .sock = sock,
                           .peer = peer_of(bound, remote, sending),
                           .bound = *bound,
                           .outbound = sending ? UP : DOWN,
                           .detour.fd = -1 };
    do
        flow->peer.interface = ++server->last_flow_number;
    while (flow_numbered(server, flow->peer.interface));
    table_insert(&server->flows_by_ends, flow);
    table_insert(&server->flows_by_number, flow);
    table_insert(&server->flows_by_ports, flow);
    list_append(&sock->flows, &flow->node);
    return flow;
}

static void flow_free(struct flow *flow)
{
    struct shim_server *server = flow->sock->server;

    table_remove(&server->flows_by_ends, flow);
    table_remove(&server->flows_by_number, flow);
    table_remove(&server->flows_by_ports, flow);
    if (flow->alias.remote.port)
        table_remove(&server->flows_by_alias, flow);
    list_remove(&flow->node);
    worker_close(server->shard->worker, &flow->detour);
    worker_defer_free(server->shard->worker, &flow->deferred_free, flow);
}

enum drop flow_connect(struct session *session)
{
    struct flow *flow = flow_of(session);

    /* An ended session may still hold the flow while it drains. */
    if (!flow || flow->session)
        return DROP_SESSION_ENDED;
    flow->session = session;
    session->server = session->view.peer.local;
    session->view.source = session->view.peer.addr;
    return DROP_NONE;
}

void flow_hang_up(struct session *session)
{
    flow_free(flow_of(session));
}

static enum drop to_network(const struct shim_socket *sock, int fd, const struct handover *header,
                            const uint8_t *data, size_t len)
{
    struct iovec part = { (void *)data, len };
    const struct msghdr message = { .msg_name = (void *)&header->address,
                                    .msg_namelen = header->address_len,
                                    .msg_iov = &part,
                                    .msg_iovlen = 1,
                                    .msg_control = (void *)header->control,
                                    .msg_controllen = header->control_len };
    ssize_t sent = sendmsg(fd, &message, MSG_DONTWAIT);

    /* That is news of an earlier datagram, and belongs to the program. */
    if (sent < 0 && errno == ECONNREFUSED) {
        if (fd == sock->real.fd)
            shim_socket_report(sock, ECONNREFUSED);
        sent = sendmsg(fd, &message, MSG_DONTWAIT);
    }
    if (sent >= 0)
        return DROP_NONE;
    if (errno == EAGAIN || errno == ENOBUFS)
        return DROP_SEND_BUFFER;
    return errno == EMSGSIZE ? DROP_TOO_LARGE : DROP_UNREACHABLE;
}

static enum drop to_program(const struct shim_socket *sock, const struct handover *header,
                            const uint8_t *data, size_t len)
{
    if (shim_socket_tell(sock, header, data, len))
        return DROP_NONE;
    return errno == EAGAIN ? DROP_RECEIVE_OVERFLOW : DROP_SESSION_ENDED;
}

static enum drop hand_on(const struct shim_socket *sock, bool sending,
                         const struct handover *header, const uint8_t *data, size_t len)
{
    return sending ? to_network(sock, sock->real.fd, header, data, len)
                   : to_program(sock, header, data, len);
}

static enum drop flow_hand_on(const struct flow *flow, enum direction direction,
                              const struct tx_datagram *datagram)
{
    struct handover header = flow->latest[direction];
    bool sending = direction == flow->outbound;

    /* The port is in the same place in both families. */
    header.address.v4.sin_port = htons(
        !sending && flow->alias.remote.port ? flow->alias.remote.port : flow->ends.remote.port);
    if (sending && flow->detour.fd >= 0)
        return to_network(flow->sock, flow->detour.fd, &header, datagram->data, datagram->len);
    return hand_on(flow->sock, sending, &header, datagram->data, datagram->len);
}

/* At once and not by the outbox, which carries no ancillary data. */
enum drop flow_transmit(struct session *session, enum direction direction,
                        struct tx_datagram *datagram)
{
    const struct flow *flow = flow_of(session);
    enum drop why = flow ? flow_hand_on(flow, direction, datagram) : DROP_SESSION_ENDED;

    if (why == DROP_NONE) {
        datagram->traffic->forwarded++;
        datagram->traffic->forwarded_bytes += datagram->len;
        datagram->counts->forwarded++;
    }
    return why;
}

static bool is_bound_to(const struct addr *bound, const struct addr *addr)
{
    return bound->port == addr->port && ip_covers(&bound->ip, &addr->ip) &&
           (!ip_is_any(&bound->ip) || udp_is_local(&addr->ip));
}

static bool is_far_end(const struct flow *flow, const struct addr *bound, const struct addr *remote)
{
    return flow->ports.own == remote->port && is_bound_to(bound, &flow->ends.remote) &&
           is_bound_to(&flow->bound, remote);
}

/* Whether the remote end is the program's too, and takes this traffic through the link itself. */
static bool is_impaired_at_far_end(const struct shim_server *server, const struct addr *bound,
                                   const struct addr *remote)
{
    const struct table *flows = &server->flows_by_ports;
    const struct flow *flow = table_find(flows, &(struct port_pair){ remote->port, bound->port });

    /* Only flows with these ports but other addresses make it a search. */
    while (flow && !is_far_end(flow, bound, remote))
        flow = table_next(flows, flow);
    return flow != NULL;
}

static void offer(struct flow *flow, bool sending, const struct handover *header,
                  const uint8_t *data, size_t len)
{
    struct shim_server *server = flow->sock->server;
    enum direction direction = sending ? flow->outbound : direction_reverse(flow->outbound);
    struct peer peer = flow->peer;

    flow->latest[direction] = *header;
    if (!sending)
        flow->sock->inbound = direction;
    if (direction == DOWN) {
        engine_receive_down(flow->session, data, len);
        return;
    }
    engine_receive_up(server->shard, &peer, data, len);
    /* It may have been refused a session, or have gone with one. */
    flow = flow_numbered(server, peer.interface);
    if (flow && !flow->session)
        flow_free(flow);
}

static void on_detour(struct watch *watch)
{
    struct flow *flow = CONTAINER_OF(watch, struct flow, detour);
    struct worker *worker = flow->sock->server->shard->worker;
    struct handover header = flow->latest[DOWN];
    ssize_t len;

    header.magic = HANDOVER_MAGIC;
    header.kind = HANDOVER_DATAGRAM;
    header.address_len = sizeof header.address;
    len = recvfrom(watch->fd, worker->inbox.slots[0], INBOX_SLOT_BYTES, MSG_DONTWAIT,
                   &header.address.any, &header.address_len);
    if (len < 0)
        return;
    worker_read_clock(worker);
    offer(flow, false, &header, worker->inbox.slots[0], (size_t)len);
}

/* Like the real socket in family and address, but on a port of its own. Returns -1 on failure. */
static int open_detour(const struct flow *flow)
{
    union socket_address address = { .v6 = { 0 } };
    socklen_t len = sizeof address;
    int fd = -1;

    if (getsockname(flow->sock->real.fd, &address.any, &len) == 0)
        fd = udp_open(address.any.sa_family);
    address.v4.sin_port = 0;
    /* Connecting also fails for a broadcast address, whose replies come from elsewhere. */
    if (fd >= 0 && (bind(fd, &address.any, len) != 0 ||
                    connect(fd, &flow->latest[UP].address.any, flow->latest[UP].address_len) != 0))
        fd_close(&fd);
    return fd;
}

static void rebind_client(struct flow *flow)
{
    struct shim_server *server = flow->sock->server;
    struct worker *worker = server->shard->worker;
    int fd = open_detour(flow);

    if (fd < 0)
        return;
    worker_close(worker, &flow->detour);
    flow->detour = (struct watch){ fd, on_detour };
    if (!worker_watch(worker, &flow->detour))
        fd_close(&flow->detour.fd);
    flow->bound = udp_local_addr(flow->detour.fd >= 0 ? flow->detour.fd : flow->sock->real.fd);
    flow->session->view.source.port = flow->bound.port;
    table_remove(&server->flows_by_ports, flow);
    flow->ports.own = flow->bound.port;
    table_insert(&server->flows_by_ports, flow);
}

static void rebind_server(struct flow *flow)
{
    struct shim_server *server = flow->sock->server;
    struct ends alias = flow->ends;

    alias.remote.port = (uint16_t)(ALIAS_PORT_FIRST + server->aliases_made++ % ALIAS_PORTS);
    if (table_find(&server->flows_by_alias, &alias) || table_find(&server->flows_by_ends, &alias))
        return;
    if (flow->alias.remote.port)
        table_remove(&server->flows_by_alias, flow);
    flow->alias = alias;
    table_insert(&server->flows_by_alias, flow);
    flow->session->view.source = alias.remote;
}

static bool is_multicast(const struct ip *ip)
{
    return ip_is_v4(ip) ? IN_MULTICAST(ip_to_v4(ip)) : ip->bytes[0] == 0xff;
}

/* Without a free port, the session keeps the one it has. So does one that no router would see. */
void flow_rebind(struct session *session)
{
    struct flow *flow = flow_of(session);

    if (flow->outbound == DOWN)
        rebind_server(flow);
    else if (!is_bound_to(&flow->bound, &flow->ends.remote) && !is_multicast(&flow->ends.remote.ip))
        rebind_client(flow);
}

/* Whether the server has written to a port that its client had before a rebind. */
static bool is_for_old_port(const struct flow *flow, bool sending, const struct addr *remote)
{
    if (!sending)
        return flow->detour.fd >= 0;
    return flow->alias.remote.port && flow->alias.remote.port != remote->port;
}

/* What is sent to 0.0.0.0 or :: goes to loopback, and is answered from there. */
static struct addr remote_of(const struct handover *header)
{
    struct addr remote = addr_from_socket(&header->address.any);

    if (ip_is_any(&remote.ip))
        remote.ip =
            ip_is_v4(&remote.ip) ? ip_from_v4(INADDR_LOOPBACK) : (struct ip){ .bytes[15] = 1 };
    return remote;
}

static void carry(struct shim_socket *sock, bool sending, const struct handover *header,
                  const uint8_t *data, size_t len)
{
    struct shim_server *server = sock->server;
    struct addr remote = remote_of(header);
    const struct ends ends = { sock->real.fd, remote };
    struct flow *flow = sending ? table_find(&server->flows_by_alias, &ends) : NULL;
    enum drop why = DROP_SESSION_ENDED;
    struct addr bound;
    struct peer peer;

    if (!flow)
        flow = table_find(&server->flows_by_ends, &ends);
    if (flow && is_for_old_port(flow, sending, &remote)) {
        observe_rejected(server->shard, DOWN, &flow->peer, data, len, DROP_REFUSED);
        return;
    }
    if (flow && (sending || !is_bound_to(&flow->bound, &remote))) {
        offer(flow, sending, header, data, len);
        return;
    }
    bound = udp_local_addr(sock->real.fd);
    if (remote.port == DNS_PORT || is_impaired_at_far_end(server, &bound, &remote)) {
        why = hand_on(sock, sending, header, data, len);
    } else if (sock->stand_in.fd >= 0) {
        flow = flow_new(sock, &bound, &remote, sending);
        why = flow ? DROP_NONE : DROP_NO_MEMORY;
        if (flow)
            offer(flow, sending, header, data, len);
    }
    peer = peer_of(&bound, &remote, sending);
    if (why != DROP_NONE)
        observe_rejected(server->shard, UP, &peer, data, len, why);
}

void flows_send(struct shim_socket *sock, const struct handover *header, const uint8_t *data,
                size_t len)
{
    struct handover addressed = *header;
    struct midlane_endpoint to;

    /* The peer is looked up now: the program may connect elsewhere while the datagram waits. */
    if (!midlane_endpoint_from_address(&to, &header->address, header->address_len)) {
        addressed.address_len = sizeof addressed.address;
        if (getpeername(sock->real.fd, &addressed.address.any, &addressed.address_len) != 0) {
            observe_rejected(sock->server->shard, UP,
                             &(struct peer){ udp_local_addr(sock->real.fd) }, data, len,
                             DROP_UNREACHABLE);
            return;
        }
    }
    carry(sock, true, &addressed, data, len);
}

void flows_receive(struct shim_socket *sock, const struct handover *header, const uint8_t *data,
                   size_t len)
{
    carry(sock, false, header, data, len);
}

uint64_t flows_drain(struct shim_socket *sock)
{
    uint64_t next_ns = NEVER;

    LIST_EACH (node, &sock->flows) {
        struct flow *flow = CONTAINER_OF(node, struct flow, node);

        output_drop_queued(flow->session, direction_reverse(flow->outbound));
        next_ns = MIN(next_ns, links_deadline(flow->session));
    }
    return next_ns;
}

void flows_end(struct shim_socket *sock)
{
    LIST_EACH (node, &sock->flows)
        engine_discard_session(CONTAINER_OF(node, struct flow, node)->session, END_BY_PROTOCOL,
                               "socket closed");
}
