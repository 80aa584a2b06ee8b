#include "transports/shim/sockets.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* What one socket may read before the others have their turn. */
    READS_MAX = 64,
    /* The least that the program gets as a receive buffer, as far as the system allows. */
    STAND_IN_BUFFER_BYTES = 1 << 20,
    /* Descriptors beyond the relay's ceiling, so that a refusal can still be heard and answered. */
    SPARE_DESCRIPTORS = 8,
};

/* Time for another of the program's sockets to read a closed one's last datagram, while its flow
 * is still there to show that it has crossed the link. */
#define CLOSING_LINGER_NS NS_PER_MS

static int buffer_size(int fd, int option)
{
    int bytes = 0;
    socklen_t len = sizeof bytes;

    (void)getsockopt(fd, SOL_SOCKET, option, &bytes, &len);
    return bytes;
}

/* Gives the stand-in the room that the program has asked of the real socket. False if it had it. */
static bool grow_stand_in(const struct shim_socket *shim_socket)
{
    int before = buffer_size(shim_socket->stand_in.fd, SO_SNDBUF);
    int wanted = buffer_size(shim_socket->real.fd, SO_RCVBUF);

    /* The kernel doubles what it is given, which pays for our header on each datagram. */
    if (wanted > before / 2)
        (void)setsockopt(shim_socket->stand_in.fd, SOL_SOCKET, SO_SNDBUF, &wanted, sizeof wanted);
    return buffer_size(shim_socket->stand_in.fd, SO_SNDBUF) > before;
}

bool shim_socket_tell(const struct shim_socket *shim_socket, const struct handover *header,
                      const uint8_t *data, size_t len)
{
    struct iovec parts[] = { { (void *)header, sizeof *header }, { (void *)data, len } };
    const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts) };

    while (sendmsg(shim_socket->stand_in.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN || !grow_stand_in(shim_socket))
            return false;
    }
    return true;
}

void shim_socket_report(const struct shim_socket *shim_socket, int error)
{
    const struct handover header = { HANDOVER_MAGIC, HANDOVER_ERROR, error };
    int unread = 0;

    /* A socket holds one error, not a queue of them. */
    if (ioctl(shim_socket->stand_in.fd, SIOCOUTQ, &unread) == 0 && unread == 0)
        shim_socket_tell(shim_socket, &header, NULL, 0);
}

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

static void count_overflow_of(struct shim_socket *shim_socket)
{
    route_count_overflow(shim_socket->shim_server->route, shim_socket->inbound,
                         udp_take_overflow(shim_socket->real.fd, &shim_socket->overflow));
}

static void shim_socket_free(struct shim_socket *shim_socket)
{
    struct shim_server *shim_server = shim_socket->shim_server;
    struct worker *worker = shim_server->route->worker;
    bool adopted = shim_socket->real.fd >= 0;

    flows_end(shim_socket);
    count_overflow_of(shim_socket);
    worker_close(worker, &shim_socket->stand_in);
    worker_close(worker, &shim_socket->real);
    worker_remove_alarm(worker, &shim_socket->closing);
    list_remove(&shim_socket->node);
    worker_defer_free(worker, &shim_socket->deferred_free, shim_socket);
    shim_server->shared->alive -= adopted;
}

static void on_closing(struct alarm *alarm)
{
    struct shim_socket *shim_socket = CONTAINER_OF(alarm, struct shim_socket, closing);
    struct worker *worker = shim_socket->shim_server->route->worker;
    uint64_t next_ns = flows_drain(shim_socket);

    if (next_ns == NEVER && (shim_socket->drained || list_empty(&shim_socket->flows))) {
        shim_socket_free(shim_socket);
        return;
    }
    shim_socket->drained = next_ns == NEVER;
    worker_set_alarm(worker, alarm,
                     MAX(shim_socket->drained ? 0 : next_ns, worker->now_ns) +
                         (shim_socket->drained ? CLOSING_LINGER_NS : 1));
}

/* The real socket stays open until what the program sent has left. */
static void begin_closing(struct shim_socket *shim_socket)
{
    shim_socket->shim_server->shared->held -= shim_socket->real.fd >= 0;
    worker_close(shim_socket->shim_server->route->worker, &shim_socket->stand_in);
    on_closing(&shim_socket->closing);
}

/* With IP_RECVERR, epoll would report the socket for as long as these are queued. */
static void discard_error_queue(int fd)
{
    for (int i = 0; i < READS_MAX && recv(fd, NULL, 0, MSG_ERRQUEUE | MSG_DONTWAIT) >= 0; i++)
        continue;
}

static void on_real(struct watch *watch)
{
    struct shim_socket *shim_socket = CONTAINER_OF(watch, struct shim_socket, real);
    struct worker *worker = shim_socket->shim_server->route->worker;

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
                shim_socket_report(shim_socket, errno);
            if (i == 0)
                discard_error_queue(watch->fd);
            return;
        }
        header.address_len = message.msg_namelen;
        header.control_len = message.msg_controllen;
        worker_read_clock(worker);
        flows_receive(shim_socket, &header, part.iov_base, (size_t)len);
    }
}

/* Returns the answer. On success the descriptor is taken, and *real becomes -1. */
static int adopt(struct shim_socket *shim_socket, int *real)
{
    struct shim_server *shim_server = shim_socket->shim_server;
    const int buffer_bytes = STAND_IN_BUFFER_BYTES;

    if (*real < 0 || *real >= shim_server->route->relay->descriptor_ceiling)
        return EMFILE;
    shim_socket->real.fd = *real;
    if (!worker_watch(shim_server->route->worker, &shim_socket->real)) {
        shim_socket->real.fd = -1;
        return ENOMEM;
    }
    *real = -1;
    (void)setsockopt(shim_socket->stand_in.fd, SOL_SOCKET, SO_SNDBUF, &buffer_bytes,
                     sizeof buffer_bytes);
    shim_server->shared->alive++;
    shim_server->shared->held++;
    return 0;
}

static void greet(struct shim_socket *shim_socket, const struct handover *header, int *attached)
{
    struct private_lab *shared = shim_socket->shim_server->shared;
    int error = EACCES;

    if (sodium_memcmp(header->control, &shared->setting[HANDOVER_NAME_LEN], HANDOVER_KEY_LEN) ==
        0) {
        shared->shim_loaded = true;
        error = header->kind == HANDOVER_ADOPT ? adopt(shim_socket, attached) : 0;
    }
    answer(shim_socket->stand_in.fd, error, -1);
    if (shim_socket->real.fd < 0)
        shim_socket_free(shim_socket);
}

static bool is_closed(const struct shim_socket *shim_socket)
{
    struct pollfd state = { .fd = shim_socket->stand_in.fd };

    /* The hang-up may still be waiting behind its last datagrams. */
    return state.fd < 0 || (poll(&state, 1, 0) > 0 && (state.revents & POLLHUP));
}

static bool port_is_closing(struct shim_server *shim_server, uint16_t port)
{
    LIST_EACH (node, &shim_server->sockets) {
        const struct shim_socket *shim_socket = CONTAINER_OF(node, struct shim_socket, node);

        if (shim_socket->real.fd >= 0 && udp_local_addr(shim_socket->real.fd).port == port &&
            is_closed(shim_socket))
            return true;
    }
    return false;
}

static void obey(struct shim_socket *shim_socket, const uint8_t *message, size_t len, int *attached)
{
    struct handover header = { 0 };

    if (len >= sizeof header)
        memcpy(&header, message, sizeof header);
    if (shim_socket->real.fd < 0) {
        greet(shim_socket, &header, attached);
    } else if (header.magic != HANDOVER_MAGIC || header.address_len > sizeof header.address ||
               header.control_len > sizeof header.control) {
        /* Written past the shim, as stdio does on a connected socket. */
        flows_send(shim_socket, &(struct handover){ 0 }, message, len);
    } else if (header.kind == HANDOVER_DATAGRAM) {
        flows_send(shim_socket, &header, message + sizeof header, len - sizeof header);
    } else if (header.kind == HANDOVER_LEND) {
        answer(*attached, 0, shim_socket->real.fd);
    } else if (header.kind == HANDOVER_AWAIT_PORT) {
        uint16_t port = ntohs(header.address.v4.sin_port);

        answer(*attached, port_is_closing(shim_socket->shim_server, port) ? EAGAIN : 0, -1);
    }
}

static void on_stand_in(struct watch *watch)
{
    struct shim_socket *shim_socket = CONTAINER_OF(watch, struct shim_socket, stand_in);
    struct worker *worker = shim_socket->shim_server->route->worker;

    _Static_assert(sizeof(struct handover) + DATAGRAM_MAX <= INBOX_SLOT_BYTES, "a message fits");
    for (int i = 0; i < READS_MAX && watch->fd >= 0; i++) {
        struct handover_rights rights;
        struct iovec part = { worker->inbox.slots[0], INBOX_SLOT_BYTES };
        struct msghdr message = { .msg_iov = &part,
                                  .msg_iovlen = 1,
                                  .msg_control = &rights,
                                  .msg_controllen = sizeof rights };
        ssize_t len = recvmsg(watch->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        int attached;

        /* ECONNRESET says that it was closed with datagrams unread; what it sent still follows. */
        if (len < 0)
            return;
        attached = handover_detach(&message);
        worker_read_clock(worker);
        if (len == 0)
            begin_closing(shim_socket);
        else
            obey(shim_socket, part.iov_base, (size_t)len, &attached);
        fd_close(&attached);
    }
}

static void on_acceptor(struct watch *watch)
{
    struct shim_server *shim_server = CONTAINER_OF(watch, struct shim_server, acceptor);
    struct route *route = shim_server->route;
    int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct shim_socket *shim_socket = NULL;

    if (fd >= 0 && fd < route->relay->descriptor_ceiling + SPARE_DESCRIPTORS)
        shim_socket = malloc(sizeof *shim_socket);
    if (!shim_socket) {
        fd_close(&fd);
        return;
    }
    *shim_socket = (struct shim_socket){ shim_server, { fd, on_stand_in }, { -1, on_real } };
    list_init(&shim_socket->flows);
    list_append(&shim_server->sockets, &shim_socket->node);
    if (!worker_add_alarm(route->worker, &shim_socket->closing, on_closing) ||
        !worker_watch(route->worker, &shim_socket->stand_in))
        shim_socket_free(shim_socket);
}

static bool open_shim_server(struct route *route, const struct route *before, struct error *err)
{
    struct private_lab *shared = route->spec->transport_arg;
    struct shim_server *shim_server;
    struct sockaddr_un address;
    socklen_t len;

    if (before || !shared)
        return error_set(err, "the route of `midlane run` cannot be replaced while it runs");
    shim_server = calloc(1, sizeof *shim_server);
    if (!shim_server)
        return error_no_memory(err);
    *shim_server = (struct shim_server){ route, shared, { -1, on_acceptor } };
    list_init(&shim_server->sockets);
    route->sockets = shim_server;
    if (!flows_init(shim_server))
        return error_no_memory(err);
    len = handover_address(&address, shared->setting);
    shim_server->acceptor.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (shim_server->acceptor.fd < 0 ||
        bind(shim_server->acceptor.fd, (struct sockaddr *)&address, len) != 0 ||
        listen(shim_server->acceptor.fd, SOMAXCONN) != 0 ||
        !worker_watch_paused(route->worker, &shim_server->acceptor))
        return error_errno(err, "cannot open a Unix socket for the program's lab");
    return true;
}

static void start_shim_server(struct route *route)
{
    struct shim_server *shim_server = route->sockets;

    worker_resume(route->worker, &shim_server->acceptor);
}

static void close_shim_server(struct route *route)
{
    struct shim_server *shim_server = route->sockets;

    if (!shim_server)
        return;
    LIST_EACH (node, &shim_server->sockets)
        shim_socket_free(CONTAINER_OF(node, struct shim_socket, node));
    worker_close(route->worker, &shim_server->acceptor);
    flows_fini(shim_server);
    free(shim_server);
    route->sockets = NULL;
}

static void count_overflow(struct route *route)
{
    struct shim_server *shim_server = route->sockets;

    LIST_EACH (node, &shim_server->sockets)
        count_overflow_of(CONTAINER_OF(node, struct shim_socket, node));
}

const struct transport shim_transport = {
    .open = open_shim_server,
    .start = start_shim_server,
    .close = close_shim_server,
    .connect = flow_connect,
    .hang_up = flow_hang_up,
    .transmit = flow_transmit,
    .rebind = flow_rebind,
    .count_overflow = count_overflow,
};
