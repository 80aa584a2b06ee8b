#include "transports/shim/shim.h"

#include "base/file.h"
#include "base/log.h"
#include "transports/shim/pairs.h"

#include <errno.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* What one socket may read before the others have their turn. */
    READS_MAX = 64,
    /* The least that the program gets as a receive buffer, as far as the system allows. */
    STAND_IN_BUFFER_BYTES = 1 << 20,
    /* Descriptors beyond the relay's ceiling, so that a refusal can still be heard and answered. */
    SPARE_DESCRIPTORS = 8,
};

/* Time for another of the program's sockets to read a closed one's last datagram, while its pair
 * is still there to show that it has crossed the link. */
#define CLOSING_LINGER_NS NS_PER_MS

static void answer(int fd, int error, int lent)
{
    struct handover header = { HANDOVER_MAGIC, HANDOVER_ANSWER, error };
    struct iovec part = { &header, sizeof header };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
    struct handover_rights rights;

    if (lent >= 0)
        handover_attach(&message, &rights, lent);
    (void)sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void count_overflow_of(struct shim_socket *sock)
{
    shard_count_overflow(sock->server->shard, sock->inbound,
                         udp_take_overflow(sock->real.fd, &sock->overflow));
}

static void shim_socket_free(struct shim_socket *sock)
{
    struct shim_server *server = sock->server;
    struct worker *worker = server->shard->worker;
    bool adopted = sock->real.fd >= 0;

    pairs_end(sock);
    count_overflow_of(sock);
    worker_close(worker, &sock->stand_in);
    worker_close(worker, &sock->real);
    worker_remove_timer(worker, &sock->closing);
    list_remove(&sock->node);
    worker_defer_free(worker, &sock->deferred_free, sock);
    server->shared->alive -= adopted;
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

/* The real socket stays open until what the program sent has left. */
static void begin_closing(struct shim_socket *sock)
{
    sock->server->shared->held -= sock->real.fd >= 0;
    worker_close(sock->server->shard->worker, &sock->stand_in);
    on_closing(&sock->closing);
}

/* With IP_RECVERR, epoll would report the socket for as long as these are queued. */
static void discard_error_queue(int fd)
{
    for (int i = 0; i < READS_MAX && recv(fd, NULL, 0, MSG_ERRQUEUE | MSG_DONTWAIT) >= 0; i++)
        continue;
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
                discard_error_queue(watch->fd);
            return;
        }
        header.address_len = message.msg_namelen;
        header.control_len = message.msg_controllen;
        worker_read_clock(worker);
        /* The socket is the program's, and so is the choice of its ancillary data. */
        if (worker->precise)
            worker_note_arrival(worker, header.control_len ? udp_stamp(&message)
                                                           : udp_last_stamp(watch->fd));
        pairs_receive(sock, &header, part.iov_base, (size_t)len);
    }
}

/* Returns the answer. On success the descriptor is taken, and *real becomes -1. */
static int adopt(struct shim_socket *sock, int *real)
{
    struct shim_server *server = sock->server;
    const int buffer_bytes = STAND_IN_BUFFER_BYTES;

    if (*real < 0 || *real >= server->shard->engine->descriptor_ceiling)
        return EMFILE;
    sock->real.fd = *real;
    if (!worker_watch(server->shard->worker, &sock->real)) {
        sock->real.fd = -1;
        return ENOMEM;
    }
    *real = -1;
    worker_want_arrivals(server->shard->worker, sock->stand_in.fd);
    (void)setsockopt(sock->stand_in.fd, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
    server->shared->alive++;
    server->shared->held++;
    return 0;
}

static void greet(struct shim_socket *sock, const struct handover *header, int *attached)
{
    struct shim_shared *shared = sock->server->shared;
    int error = EACCES;

    if (sodium_memcmp(header->control, &shared->setting[HANDOVER_NAME_LEN], HANDOVER_KEY_LEN) ==
        0) {
        shared->shim_loaded = true;
        error = header->kind == HANDOVER_ADOPT ? adopt(sock, attached) : 0;
    }
    answer(sock->stand_in.fd, error, -1);
    if (sock->real.fd < 0)
        shim_socket_free(sock);
}

static bool is_closed(const struct shim_socket *sock)
{
    struct pollfd state = { .fd = sock->stand_in.fd };

    /* The hang-up may still be waiting behind its last datagrams. */
    return state.fd < 0 || (poll(&state, 1, 0) > 0 && (state.revents & POLLHUP));
}

static bool port_is_closing(struct shim_server *server, uint16_t port)
{
    LIST_EACH (node, &server->sockets) {
        const struct shim_socket *sock = CONTAINER_OF(node, struct shim_socket, node);

        if (sock->real.fd >= 0 && udp_local_addr(sock->real.fd).port == port && is_closed(sock))
            return true;
    }
    return false;
}

static void obey(struct shim_socket *sock, const uint8_t *message, size_t len, int *attached)
{
    struct handover header = { 0 };

    if (len >= sizeof header)
        memcpy(&header, message, sizeof header);
    if (sock->real.fd < 0) {
        greet(sock, &header, attached);
    } else if (header.magic != HANDOVER_MAGIC || header.address_len > sizeof header.address ||
               header.control_len > sizeof header.control) {
        /* Written past the shim, as stdio does on a connected socket. */
        pairs_send(sock, &(struct handover){ 0 }, message, len);
    } else if (header.kind == HANDOVER_DATAGRAM) {
        pairs_send(sock, &header, message + sizeof header, len - sizeof header);
    } else if (header.kind == HANDOVER_LEND) {
        answer(*attached, 0, sock->real.fd);
    } else if (header.kind == HANDOVER_AWAIT_PORT) {
        uint16_t port = ntohs(header.address.v4.sin_port);

        answer(*attached, port_is_closing(sock->server, port) ? EAGAIN : 0, -1);
    }
}

static void on_stand_in(struct watch *watch)
{
    struct shim_socket *sock = CONTAINER_OF(watch, struct shim_socket, stand_in);
    struct worker *worker = sock->server->shard->worker;

    _Static_assert(sizeof(struct handover) + DATAGRAM_MAX <= INBOX_SLOT_BYTES, "a message fits");
    for (int i = 0; i < READS_MAX && watch->fd >= 0; i++) {
        _Alignas(struct cmsghdr) uint8_t control[UDP_STAMP_BYTES + sizeof(struct handover_rights)];
        struct iovec part = { worker->inbox.slots[0], INBOX_SLOT_BYTES };
        struct msghdr message = { .msg_iov = &part,
                                  .msg_iovlen = 1,
                                  .msg_control = control,
                                  .msg_controllen = sizeof control };
        ssize_t len = recvmsg(watch->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        int attached;

        /* ECONNRESET says that it was closed with datagrams unread; what it sent still follows. */
        if (len < 0)
            return;
        attached = handover_detach(&message);
        worker_read_clock(worker);
        worker_note_arrival(worker, udp_stamp(&message));
        if (len == 0)
            begin_closing(sock);
        else
            obey(sock, part.iov_base, (size_t)len, &attached);
        fd_close(&attached);
    }
}

static void on_acceptor(struct watch *watch)
{
    struct shim_server *server = CONTAINER_OF(watch, struct shim_server, acceptor);
    struct shard *shard = server->shard;
    int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct shim_socket *sock = NULL;

    if (fd >= 0 && fd < shard->engine->descriptor_ceiling + SPARE_DESCRIPTORS)
        sock = malloc(sizeof *sock);
    if (!sock) {
        fd_close(&fd);
        return;
    }
    *sock = (struct shim_socket){ server, { fd, on_stand_in }, { -1, on_real } };
    list_init(&sock->pairs);
    list_append(&server->sockets, &sock->node);
    if (!worker_add_timer(shard->worker, &sock->closing, on_closing) ||
        !worker_watch(shard->worker, &sock->stand_in))
        shim_socket_free(sock);
}

static bool open_shim_server(struct shard *shard, const struct shard *before, struct error *err)
{
    struct shim_shared *shared = shard->transport_shared;
    struct shim_server *server;
    struct sockaddr_un address;
    socklen_t len;

    if (before || !shared)
        return error_set(err, "the route of `midlane run` cannot be replaced while it runs");
    server = calloc(1, sizeof *server);
    if (!server)
        return error_no_memory(err);
    *server = (struct shim_server){ shard, shared, { -1, on_acceptor } };
    list_init(&server->sockets);
    shard->sockets = server;
    if (!pairs_init(server))
        return error_no_memory(err);
    len = handover_address(&address, shared->setting);
    server->acceptor.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (server->acceptor.fd < 0 ||
        bind(server->acceptor.fd, (struct sockaddr *)&address, len) != 0 ||
        listen(server->acceptor.fd, SOMAXCONN) != 0 ||
        !worker_watch_paused(shard->worker, &server->acceptor))
        return error_errno(err, "cannot open a Unix socket for the program's lab");
    return true;
}

static void start_shim_server(struct shard *shard)
{
    struct shim_server *server = shard->sockets;

    worker_resume(shard->worker, &server->acceptor);
}

static void close_shim_server(struct shard *shard)
{
    struct shim_server *server = shard->sockets;

    if (!server)
        return;
    LIST_EACH (node, &server->sockets)
        shim_socket_free(CONTAINER_OF(node, struct shim_socket, node));
    worker_close(shard->worker, &server->acceptor);
    pairs_fini(server);
    free(server);
    shard->sockets = NULL;
}

static void count_overflow(struct shard *shard)
{
    struct shim_server *server = shard->sockets;

    LIST_EACH (node, &server->sockets)
        count_overflow_of(CONTAINER_OF(node, struct shim_socket, node));
}

const struct transport shim_transport = {
    .open = open_shim_server,
    .start = start_shim_server,
    .close = close_shim_server,
    .connect = pair_connect,
    .hang_up = pair_hang_up,
    .transmit = pair_transmit,
    .rebind = pair_rebind,
    .count_overflow = count_overflow,
};
