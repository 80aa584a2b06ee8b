/*
 * A pair is one of the program's sockets and one remote address, and lives as long as its session.
 * That session's peer holds the client as `addr`, the server as `local`, and the pair's number as
 * `interface`, since two sockets may share an address.
 */
#include "transports/held/pairs.h"

#include "base/file.h"
#include "engine/events.h"
#include "engine/links.h"
#include "engine/output.h"
#include "transports/held/marking.h"
#include "transports/held/naming.h"
#include "transports/lab/lab.h"

#include <errno.h>
#include <stdlib.h>

enum { DNS_PORT = 53 };

struct ends {
    int real_fd;
    struct addr remote;
    uint16_t padding;
};

struct pair {
    struct table_node by_ends;
    struct table_node by_number;
    struct list node;
    struct ends ends;
    struct match match;
    struct held_socket *sock;
    struct session *session; /* NULL only while its first datagram is being admitted. */
    struct peer peer;
    enum direction outbound;
    /* A link holds payloads and marks; the address and other ancillary data are the latest. */
    struct handover latest[DIRECTIONS];

    /* After a rebind, a program that is the client talks through another socket... */
    struct watch detour;
    /* ...and one that is the server sees its client at this made-up port. */
    struct ends alias;
    struct table_node by_alias;
    struct deferred_free deferred_free;
};

bool pairs_init(struct holder *holder)
{
    return TABLE_INIT(&holder->pairs_by_ends, struct pair, by_ends, ends) &&
           TABLE_INIT(&holder->pairs_by_alias, struct pair, by_alias, alias) &&
           matcher_init(&holder->matcher) &&
           TABLE_INIT(&holder->pairs_by_number, struct pair, by_number, peer.interface);
}

void pairs_fini(struct holder *holder)
{
    table_fini(&holder->pairs_by_ends);
    table_fini(&holder->pairs_by_alias);
    matcher_fini(&holder->matcher);
    table_fini(&holder->pairs_by_number);
}

static struct pair *pair_numbered(const struct holder *holder, uint32_t number)
{
    return table_find(&holder->pairs_by_number, &number);
}

static struct pair *pair_of(const struct session *session)
{
    return pair_numbered(session->shard->sockets, session->view.peer.interface);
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

static struct pair *pair_new(struct held_socket *sock, const struct addr *bound,
                             const struct addr *remote, bool is_client)
{
    struct holder *holder = sock->holder;
    struct pair *pair = malloc(sizeof *pair);

    if (!pair)
        return NULL;
    *pair = (struct pair){ .ends = { sock->real.fd, *remote },
                           .sock = sock,
                           .peer = peer_of(bound, remote, is_client),
                           .outbound = is_client ? UP : DOWN,
                           .detour.fd = -1 };
    do
        pair->peer.interface = ++holder->last_pair_number;
    while (pair_numbered(holder, pair->peer.interface));
    table_insert(&holder->pairs_by_ends, pair);
    table_insert(&holder->pairs_by_number, pair);
    match_add(&holder->matcher, &pair->match,
              &(struct socket_ends){ sock->real.fd, *bound, *remote });
    list_append(&sock->pairs, &pair->node);
    return pair;
}

static void pair_free(struct pair *pair)
{
    struct holder *holder = pair->sock->holder;

    table_remove(&holder->pairs_by_ends, pair);
    table_remove(&holder->pairs_by_number, pair);
    match_remove(&holder->matcher, &pair->match);
    if (pair->alias.remote.port)
        table_remove(&holder->pairs_by_alias, pair);
    list_remove(&pair->node);
    worker_close(holder->shard->worker, &pair->detour);
    worker_defer_free(holder->shard->worker, &pair->deferred_free, pair);
}

enum drop pair_connect(struct session *session)
{
    struct pair *pair = pair_of(session);

    /* An ended session may still hold the pair while it drains. */
    if (!pair || pair->session)
        return DROP_SESSION_ENDED;
    if (!links_join(session, naming_for_pair(pair->sock, &pair->ends.remote)))
        return DROP_NO_MEMORY;
    pair->session = session;
    session->server = session->view.peer.local;
    session->view.source = session->view.peer.addr;
    return DROP_NONE;
}

void pair_hang_up(struct session *session)
{
    pair_free(pair_of(session));
}

/* `marks` is NULL for a datagram that has not waited. */
static enum drop to_network(const struct held_socket *sock, int fd, const struct handover *header,
                            const uint8_t *data, size_t len, const struct marks *marks)
{
    struct iovec part = { (void *)data, len };
    struct msghdr message = { .msg_name = (void *)&header->address,
                              .msg_namelen = header->address_len,
                              .msg_iov = &part,
                              .msg_iovlen = 1,
                              .msg_control = (void *)header->control,
                              .msg_controllen = header->control_len };
    struct marked_control room;
    ssize_t sent;

    if (marks)
        marking_impose(&message, &room, *marks);
    sent = sendmsg(fd, &message, MSG_DONTWAIT);
    /* That may be news of an earlier datagram, and belongs to the program. */
    if (sent < 0 && errno != EAGAIN && errno != ENOBUFS) {
        if (errno == ECONNREFUSED && fd == sock->real.fd)
            held_socket_report(sock, ECONNREFUSED);
        sent = sendmsg(fd, &message, MSG_DONTWAIT);
    }
    if (sent >= 0)
        return DROP_NONE;
    if (errno == EAGAIN || errno == ENOBUFS)
        return DROP_SEND_BUFFER;
    return errno == EMSGSIZE ? DROP_TOO_LARGE : DROP_UNREACHABLE;
}

static enum drop to_program(const struct held_socket *sock, const struct handover *header,
                            const uint8_t *data, size_t len)
{
    if (sock->holder->way->tell(sock, header, data, len))
        return DROP_NONE;
    return errno == EAGAIN ? DROP_RECEIVE_OVERFLOW : DROP_SESSION_ENDED;
}

static enum drop pair_hand_on(const struct pair *pair, enum direction direction,
                              const struct tx_datagram *datagram)
{
    struct handover header = pair->latest[direction];
    bool sending = direction == pair->outbound;

    /* The port is in the same place in both families. */
    header.address.v4.sin_port = htons(
        !sending && pair->alias.remote.port ? pair->alias.remote.port : pair->ends.remote.port);
    if (sending)
        return to_network(pair->sock, pair->detour.fd >= 0 ? pair->detour.fd : pair->sock->real.fd,
                          &header, datagram->data, datagram->len, &datagram->marks);
    marking_report(&header, datagram->marks);
    return to_program(pair->sock, &header, datagram->data, datagram->len);
}

/* At once and not by the outbox, which carries no ancillary data but marks. */
enum drop pair_transmit(struct session *session, enum direction direction,
                        struct tx_datagram *datagram)
{
    struct pair *pair = pair_of(session);
    enum drop why = pair ? pair_hand_on(pair, direction, datagram) : DROP_SESSION_ENDED;

    if (why == DROP_NONE) {
        if (direction == pair->outbound)
            match_note_sent(&pair->sock->holder->matcher, &pair->match,
                            session->shard->worker->now_ns);
        datagram->traffic->forwarded++;
        datagram->traffic->forwarded_bytes += datagram->len;
        datagram->counts->forwarded++;
    }
    return why;
}

static void offer(struct pair *pair, bool sending, const struct handover *header,
                  const uint8_t *data, size_t len)
{
    struct holder *holder = pair->sock->holder;
    enum direction direction = sending ? pair->outbound : direction_reverse(pair->outbound);
    struct peer peer = pair->peer;
    struct marks marks = sending
                             ? marking_of_sent(pair->sock->real.fd, header, &pair->ends.remote.ip)
                             : marking_of_received(header);

    pair->latest[direction] = *header;
    if (!sending) {
        pair->sock->inbound = direction;
        match_note_received(&pair->match);
    }
    if (direction == DOWN && pair->session) {
        engine_receive_down(pair->session, data, len, marks);
        return;
    }
    if (direction == DOWN)
        engine_receive_first_down(holder->shard, &peer, data, len, marks);
    else
        engine_receive_up(holder->shard, &peer, data, len, marks);
    /* It may have been refused a session, or have gone with one. */
    pair = pair_numbered(holder, peer.interface);
    if (pair && !pair->session)
        pair_free(pair);
}

static void on_detour(struct watch *watch)
{
    struct pair *pair = CONTAINER_OF(watch, struct pair, detour);
    struct worker *worker = pair->sock->holder->shard->worker;
    struct handover header = pair->latest[DOWN];
    ssize_t len;

    header.magic = HANDOVER_MAGIC;
    header.kind = HANDOVER_DATAGRAM;
    header.address_len = sizeof header.address;
    len = recvfrom(watch->fd, worker->inbox.slots[0], INBOX_SLOT_BYTES, MSG_DONTWAIT,
                   &header.address.any, &header.address_len);
    if (len < 0)
        return;
    worker_read_clock(worker);
    offer(pair, false, &header, worker->inbox.slots[0], (size_t)len);
}

/* Like the real socket in family and address, but on a port of its own. Returns -1 on failure. */
static int open_detour(const struct pair *pair)
{
    union socket_address address = { .v6 = { 0 } };
    socklen_t len = sizeof address;
    int fd = -1;

    if (getsockname(pair->sock->real.fd, &address.any, &len) == 0)
        fd = udp_open(address.any.sa_family);
    address.v4.sin_port = 0;
    if (fd >= 0 && (bind(fd, &address.any, len) != 0 ||
                    connect(fd, &pair->latest[UP].address.any, pair->latest[UP].address_len) != 0))
        fd_close(&fd);
    return fd;
}

static void rebind_client(struct pair *pair)
{
    struct holder *holder = pair->sock->holder;
    struct worker *worker = holder->shard->worker;
    int fd = open_detour(pair);
    struct addr bound;

    if (fd < 0)
        return;
    worker_close(worker, &pair->detour);
    pair->detour = (struct watch){ fd, on_detour };
    if (!worker_watch(worker, &pair->detour))
        fd_close(&pair->detour.fd);
    bound = udp_local_addr(pair->detour.fd >= 0 ? pair->detour.fd : pair->sock->real.fd);
    pair->session->view.source.port = bound.port;
    match_rebind(&holder->matcher, &pair->match, &bound);
}

static void rebind_server(struct pair *pair)
{
    struct holder *holder = pair->sock->holder;
    struct ends alias = pair->ends;

    alias.remote.port = (uint16_t)(ALIAS_PORT_FIRST + holder->aliases_made++ % ALIAS_PORTS);
    if (table_find(&holder->pairs_by_alias, &alias) || table_find(&holder->pairs_by_ends, &alias))
        return;
    if (pair->alias.remote.port)
        table_remove(&holder->pairs_by_alias, pair);
    pair->alias = alias;
    table_insert(&holder->pairs_by_alias, pair);
    pair->session->view.source = alias.remote;
}

/* Without a free port, the session keeps the one it has. So does one that no router would see. */
void pair_rebind(struct session *session)
{
    struct pair *pair = pair_of(session);

    if (pair->outbound == DOWN)
        rebind_server(pair);
    else if (!match_is_loop(&pair->match) && !pair->match.remote_is_group)
        rebind_client(pair);
}

/* Whether the server has written to a port that its client had before a rebind. */
static bool is_for_old_port(const struct pair *pair, bool sending, const struct addr *remote)
{
    if (!sending)
        return pair->detour.fd >= 0;
    return pair->alias.remote.port && pair->alias.remote.port != remote->port;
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

static void carry(struct held_socket *sock, bool sending, const struct handover *header,
                  const uint8_t *data, size_t len)
{
    struct holder *holder = sock->holder;
    struct addr remote = remote_of(header);
    const struct ends ends = { sock->real.fd, remote };
    struct pair *pair = sending ? table_find(&holder->pairs_by_alias, &ends) : NULL;
    enum drop why = DROP_SESSION_ENDED;
    uint64_t now_ns = holder->shard->worker->now_ns;
    struct socket_ends both;
    struct peer peer;

    if (!pair)
        pair = table_find(&holder->pairs_by_ends, &ends);
    if (pair && is_for_old_port(pair, sending, &remote)) {
        observe_rejected(holder->shard, DOWN, &pair->peer, data, len, DROP_REFUSED);
        return;
    }
    if (pair && (sending || !match_is_loop(&pair->match))) {
        offer(pair, sending, header, data, len);
        return;
    }
    both = (struct socket_ends){ sock->real.fd, udp_local_addr(sock->real.fd), remote };
    if (remote.port == DNS_PORT ||
        matcher_cross_at_far_end(&holder->matcher, &both, sending, now_ns)) {
        why = sending ? to_network(sock, sock->real.fd, header, data, len, NULL)
                      : to_program(sock, header, data, len);
    } else if (!sock->closed) {
        pair = pair_new(sock, &both.bound, &remote,
                        sending || matcher_expect_answer(&holder->matcher, &both, now_ns));
        why = pair ? DROP_NONE : DROP_NO_MEMORY;
        if (pair)
            offer(pair, sending, header, data, len);
    }
    peer = peer_of(&both.bound, &remote, sending);
    if (why != DROP_NONE)
        observe_rejected(holder->shard, UP, &peer, data, len, why);
}

void pairs_send(struct held_socket *sock, const struct handover *header, const uint8_t *data,
                size_t len)
{
    struct handover addressed = *header;
    struct midlane_endpoint to;

    /* The peer is looked up now: the program may connect elsewhere while the datagram waits. */
    if (!midlane_endpoint_from_address(&to, &header->address, header->address_len)) {
        addressed.address_len = sizeof addressed.address;
        if (getpeername(sock->real.fd, &addressed.address.any, &addressed.address_len) != 0) {
            observe_rejected(sock->holder->shard, UP,
                             &(struct peer){ udp_local_addr(sock->real.fd) }, data, len,
                             DROP_UNREACHABLE);
            return;
        }
    }
    carry(sock, true, &addressed, data, len);
}

void pairs_receive(struct held_socket *sock, const struct handover *header, const uint8_t *data,
                   size_t len)
{
    carry(sock, false, header, data, len);
}

uint64_t pairs_drain(struct held_socket *sock)
{
    uint64_t next_ns = NEVER;

    LIST_EACH_OF (struct pair, pair, &sock->pairs, node) {
        output_drop_queued(pair->session, direction_reverse(pair->outbound));
        next_ns = MIN(next_ns, links_deadline(pair->session));
    }
    return next_ns;
}

void pairs_end(struct held_socket *sock)
{
    LIST_EACH_OF (struct pair, pair, &sock->pairs, node)
        engine_discard_session(pair->session, END_BY_PROTOCOL, "socket closed");
}
