#include "transports/held/sockets.h"

#include "transports/held/pairs.h"

#include <errno.h>

/* Time for another of the program's sockets to read a closed one's last datagram, while its pair
 * is still there to show that it has crossed the link. */
#define CLOSING_LINGER_NS NS_PER_MS

static void count_overflow_of(struct held_socket *sock)
{
    shard_count_overflow(sock->holder->shard, sock->inbound,
                         udp_take_overflow(sock->real.fd, &sock->overflow));
}

void held_socket_free(struct held_socket *sock)
{
    struct holder *holder = sock->holder;
    struct worker *worker = holder->shard->worker;
    bool adopted = sock->real.fd >= 0;

    pairs_end(sock);
    count_overflow_of(sock);
    holder->way->forget(sock);
    worker_close(worker, &sock->real);
    worker_remove_timer(worker, &sock->closing);
    list_remove(&sock->node);
    worker_defer_free(worker, &sock->deferred_free, sock);
    holder->counts->alive -= adopted;
}

static void on_closing(struct timer *timer)
{
    struct held_socket *sock = CONTAINER_OF(timer, struct held_socket, closing);
    struct worker *worker = sock->holder->shard->worker;
    uint64_t next_ns = pairs_drain(sock);

    if (next_ns == NEVER && (sock->drained || list_empty(&sock->pairs))) {
        held_socket_free(sock);
        return;
    }
    sock->drained = next_ns == NEVER;
    worker_set_timer(worker, timer,
                     MAX(sock->drained ? 0 : next_ns, worker->now_ns) +
                         (sock->drained ? CLOSING_LINGER_NS : 1));
}

void held_socket_close(struct held_socket *sock)
{
    sock->holder->counts->held -= sock->real.fd >= 0;
    sock->closed = true;
    on_closing(&sock->closing);
}

void held_socket_report(const struct held_socket *sock, int error)
{
    if (sock->holder->way->report)
        sock->holder->way->report(sock, error);
}

static void on_real(struct watch *watch)
{
    struct held_socket *sock = CONTAINER_OF(watch, struct held_socket, real);
    struct worker *worker = sock->holder->shard->worker;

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
                held_socket_report(sock, errno);
            if (i == 0)
                sock->holder->way->read_errors(sock);
            return;
        }
        header.address_len = message.msg_namelen;
        header.control_len = message.msg_controllen;
        worker_read_clock(worker);
        if (worker->precise)
            worker_note_arrival(worker, header.control_len && !sock->holder->way->owns_options
                                            ? udp_stamp(&message)
                                            : udp_last_stamp(watch->fd));
        pairs_receive(sock, &header, part.iov_base, (size_t)len);
    }
}

bool held_socket_init(struct held_socket *sock, struct holder *holder)
{
    *sock = (struct held_socket){ .holder = holder, .real = { -1, on_real } };
    list_init(&sock->pairs);
    list_append(&holder->sockets, &sock->node);
    return worker_add_timer(holder->shard->worker, &sock->closing, on_closing);
}

int held_socket_adopt(struct held_socket *sock, int *real)
{
    struct holder *holder = sock->holder;

    if (*real < 0 || *real >= holder->shard->engine->descriptor_ceiling)
        return EMFILE;
    sock->real.fd = *real;
    if (!worker_watch(holder->shard->worker, &sock->real)) {
        sock->real.fd = -1;
        return ENOMEM;
    }
    *real = -1;
    holder->counts->alive++;
    holder->counts->held++;
    return 0;
}

bool holder_init(struct holder *holder, struct shard *shard, const struct way_back *way,
                 struct socket_counts *counts)
{
    *holder = (struct holder){ shard, way, counts };
    list_init(&holder->sockets);
    return pairs_init(holder);
}

void holder_fini(struct holder *holder)
{
    LIST_EACH_OF (struct held_socket, sock, &holder->sockets, node)
        held_socket_free(sock);
    pairs_fini(holder);
}

void holder_count_overflow(struct shard *shard)
{
    struct holder *holder = shard->sockets;

    LIST_EACH_OF (struct held_socket, sock, &holder->sockets, node)
        count_overflow_of(sock);
}
