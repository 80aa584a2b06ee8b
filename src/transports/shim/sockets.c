#include "transports/shim/sockets.h"

#include "transports/shim/pairs.h"

#include <errno.h>

/* Time for another of the program's sockets to read a closed one's last datagram, while its pair
 * is still there to show that it has crossed the link. */
#define CLOSING_LINGER_NS NS_PER_MS

static void count_overflow_of(struct shim_socket *sock)
{
    shard_count_overflow(sock->server->shard, sock->inbound,
                         udp_take_overflow(sock->real.fd, &sock->overflow));
}

void shim_socket_free(struct shim_socket *sock)
{
    struct shim_server *server = sock->server;
    struct worker *worker = server->shard->worker;
    bool adopted = sock->real.fd >= 0;

    pairs_end(sock);
    count_overflow_of(sock);
    server->way->forget(sock);
    worker_close(worker, &sock->real);
    worker_remove_timer(worker, &sock->closing);
    list_remove(&sock->node);
    worker_defer_free(worker, &sock->deferred_free, sock);
    server->counts->alive -= adopted;
}

static void on_closing(struct timer *timer)
{
    struct shim_socket *sock = CONTAINER_OF(timer, struct shim_socket, closing);
    struct worker *worker = sock->server->shard->worker;
    uint64_t next_ns = pairs_drain(sock);

    if (next_ns == NEVER && (sock->drained || list_empty(&sock->pairs))) {
        shim_socket_free(sock);
        return;
    }
    sock->drained = next_ns == NEVER;
    worker_set_timer(worker, timer,
                     MAX(sock->drained ? 0 : next_ns, worker->now_ns) +
                         (sock->drained ? CLOSING_LINGER_NS : 1));
}

void shim_socket_close(struct shim_socket *sock)
{
    sock->server->counts->held -= sock->real.fd >= 0;
    sock->closed = true;
    on_closing(&sock->closing);
}

void shim_socket_report(const struct shim_socket *sock, int error)
{
    if (sock->server->way->report)
        sock->server->way->report(sock, error);
}

static void on_real(struct watch *watch)
{
    struct shim_socket *sock = CONTAINER_OF(watch, struct shim_socket, real);
    struct worker *worker = sock->server->shard->worker;

    for (int i = 0; i < READS_MAX; i++) {
        struct handover header = { HANDOVER_MAGIC, HANDOVER_DATAGRAM };
        struct iovec part = { worker->inbox.slots[0], INBOX_SLOT_BYTES };
        struct msghdr message = { .msg_name = &header.address,
                                  .msg_namelen = sizeof header.address,
                                  .msg_iov = &part,
                                  .msg_iovlen = 1,
                                  .msg_control = header.control,
                                  .msg_controllen = sizeof header.control };
        ssize_t len = recvmsg(watch->fd, &message, MSG_DONTWAIT);

        if (len < 0) {
            if (errno != EAGAIN)
                shim_socket_report(sock, errno);
            if (i == 0)
                sock->server->way->read_errors(sock);
            return;
        }
        header.address_len = message.msg_namelen;
        header.control_len = message.msg_controllen;
        worker_read_clock(worker);
        if (worker->precise)
            worker_note_arrival(worker, header.control_len && !sock->server->way->owns_options
                                            ? udp_stamp(&message)
                                            : udp_last_stamp(watch->fd));
        pairs_receive(sock, &header, part.iov_base, (size_t)len);
    }
}

bool shim_socket_init(struct shim_socket *sock, struct shim_server *server)
{
    *sock = (struct shim_socket){ .server = server, .real = { -1, on_real } };
    list_init(&sock->pairs);
    list_append(&server->sockets, &sock->node);
    return worker_add_timer(server->shard->worker, &sock->closing, on_closing);
}

int shim_socket_adopt(struct shim_socket *sock, int *real)
{
    struct shim_server *server = sock->server;

    if (*real < 0 || *real >= server->shard->engine->descriptor_ceiling)
        return EMFILE;
    sock->real.fd = *real;
    if (!worker_watch(server->shard->worker, &sock->real)) {
        sock->real.fd = -1;
        return ENOMEM;
    }
    *real = -1;
    server->counts->alive++;
    server->counts->held++;
    return 0;
}

bool shim_server_init(struct shim_server *server, struct shard *shard, const struct shim_way *way,
                      struct socket_counts *counts)
{
    *server = (struct shim_server){ shard, way, counts };
    list_init(&server->sockets);
    return pairs_init(server);
}

void shim_server_fini(struct shim_server *server)
{
    LIST_EACH (node, &server->sockets)
        shim_socket_free(CONTAINER_OF(node, struct shim_socket, node));
    pairs_fini(server);
}

void shim_server_count_overflow(struct shard *shard)
{
    struct shim_server *server = shard->sockets;

    LIST_EACH (node, &server->sockets)
        count_overflow_of(CONTAINER_OF(node, struct shim_socket, node));
}
