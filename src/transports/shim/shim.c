#include "transports/shim/shim.h"

#include "base/file.h"
#include "transports/held/naming.h"
#include "transports/held/pairs.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* The least that the program gets as a receive buffer, as far as the system allows. */
    STAND_IN_BUFFER_BYTES = 1 << 20,
    /* Descriptors beyond the relay's ceiling, so that a refusal can still be heard and answered. */
    SPARE_DESCRIPTORS = 8,
};

struct stand_ins {
    struct holder holder;
    struct watch acceptor;
};

struct stand_in {
    struct held_socket sock;
    struct watch watch; /* Our end of it; -1 once the program has closed its own. */
};

static struct watch *stand_in_of(const struct held_socket *sock)
{
    return &CONTAINER_OF(sock, struct stand_in, sock)->watch;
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

/* Gives the stand-in the room that the program has asked of the real socket. False if it had it. */
static bool grow_stand_in(const struct held_socket *sock)
{
    int fd = stand_in_of(sock)->fd;
    int before = udp_get_option(fd, SOL_SOCKET, SO_SNDBUF);
    int wanted = udp_get_option(sock->real.fd, SOL_SOCKET, SO_RCVBUF);

    /* The kernel doubles what it is given, which pays for our header on each datagram. */
    if (wanted > before / 2)
        udp_set_option(fd, SOL_SOCKET, SO_SNDBUF, wanted);
    return udp_get_option(fd, SOL_SOCKET, SO_SNDBUF) > before;
}

static bool tell(const struct held_socket *sock, const struct handover *header, const uint8_t *data,
                 size_t len)
{
    struct iovec parts[] = { { (void *)header, sizeof *header }, { (void *)data, len } };
    const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts) };

    while (sendmsg(stand_in_of(sock)->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN || !grow_stand_in(sock))
            return false;
    }
    return true;
}

static void report(const struct held_socket *sock, int error)
{
    const struct handover header = { HANDOVER_MAGIC, HANDOVER_ERROR, error };
    int unread = 0;

    /* A socket holds one error, not a queue of them. */
    if (ioctl(stand_in_of(sock)->fd, SIOCOUTQ, &unread) == 0 && unread == 0)
        tell(sock, &header, NULL, 0);
}

static void discard_error_queue(const struct held_socket *sock)
{
    for (int i = 0; i < READS_MAX && recv(sock->real.fd, NULL, 0, MSG_ERRQUEUE | MSG_DONTWAIT) >= 0;
         i++)
        continue;
}

static void close_stand_in(struct held_socket *sock)
{
    worker_close(sock->holder->shard->worker, stand_in_of(sock));
}

static const struct way_back stand_in_way = { tell, report, discard_error_queue, close_stand_in };

/* Returns the answer. */
static int adopt(struct held_socket *sock, int *real)
{
    int fd = stand_in_of(sock)->fd;
    struct ucred maker = { 0 };
    int error;

    (void)getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){ sizeof maker });
    error = naming_read(sock->holder, maker.pid, sock->link_name);
    if (error)
        return error;
    worker_want_arrivals(sock->holder->shard->worker, fd);
    udp_set_option(fd, SOL_SOCKET, SO_SNDBUF, STAND_IN_BUFFER_BYTES);
    return held_socket_adopt(sock, real);
}

static void greet(struct held_socket *sock, const struct handover *header, int *attached)
{
    struct shim_shared *shared = sock->holder->shard->transport_shared;
    int error = EACCES;

    if (sodium_memcmp(header->control, &shared->setting[HANDOVER_NAME_LEN], HANDOVER_KEY_LEN) ==
        0) {
        shared->shim_loaded = true;
        error = header->kind == HANDOVER_ADOPT ? adopt(sock, attached) : 0;
    }
    answer(stand_in_of(sock)->fd, error, -1);
    if (sock->real.fd < 0)
        held_socket_free(sock);
}

static bool is_closed(const struct held_socket *sock)
{
    struct pollfd state = { .fd = stand_in_of(sock)->fd };

    /* The hang-up may still be waiting behind its last datagrams. */
    return state.fd < 0 || (poll(&state, 1, 0) > 0 && (state.revents & POLLHUP));
}

static bool port_is_closing(struct holder *holder, uint16_t port)
{
    LIST_EACH_OF (struct held_socket, sock, &holder->sockets, node)
        if (sock->real.fd >= 0 && udp_local_addr(sock->real.fd).port == port && is_closed(sock))
            return true;
    return false;
}

static void obey(struct held_socket *sock, const uint8_t *message, size_t len, int *attached)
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

        answer(*attached, port_is_closing(sock->holder, port) ? EAGAIN : 0, -1);
    }
}

static void on_stand_in(struct watch *watch)
{
    struct held_socket *sock = &CONTAINER_OF(watch, struct stand_in, watch)->sock;
    struct worker *worker = sock->holder->shard->worker;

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
        if (len == 0) {
            close_stand_in(sock);
            held_socket_close(sock);
        } else {
            obey(sock, part.iov_base, (size_t)len, &attached);
        }
        fd_close(&attached);
    }
}

static void on_acceptor(struct watch *watch)
{
    struct holder *holder = &CONTAINER_OF(watch, struct stand_ins, acceptor)->holder;
    struct shard *shard = holder->shard;
    int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct stand_in *stand_in = NULL;

    if (fd >= 0 && fd < shard->engine->descriptor_ceiling + SPARE_DESCRIPTORS)
        stand_in = malloc(sizeof *stand_in);
    if (!stand_in) {
        fd_close(&fd);
        return;
    }
    stand_in->watch = (struct watch){ fd, on_stand_in };
    if (!held_socket_init(&stand_in->sock, holder) ||
        !worker_watch(shard->worker, &stand_in->watch))
        held_socket_free(&stand_in->sock);
}

static bool open_stand_ins(struct shard *shard, const struct shard *before, struct error *err)
{
    struct shim_shared *shared = shard->transport_shared;
    struct stand_ins *all;
    struct sockaddr_un address;
    socklen_t len;

    if (before || !shared)
        return error_set(err, "the route of `midlane run` cannot be replaced while it runs");
    all = malloc(sizeof *all);
    if (!all)
        return error_no_memory(err);
    all->acceptor = (struct watch){ -1, on_acceptor };
    shard->sockets = all;
    if (!holder_init(&all->holder, shard, &stand_in_way, shared->counts))
        return error_no_memory(err);
    len = handover_address(&address, shared->setting);
    all->acceptor.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (all->acceptor.fd < 0 || bind(all->acceptor.fd, (struct sockaddr *)&address, len) != 0 ||
        listen(all->acceptor.fd, SOMAXCONN) != 0 ||
        !worker_watch_paused(shard->worker, &all->acceptor))
        return error_errno(err, "cannot open a Unix socket for the program's lab");
    return true;
}

static void start_stand_ins(struct shard *shard)
{
    struct stand_ins *all = shard->sockets;

    worker_resume(shard->worker, &all->acceptor);
}

static void close_stand_ins(struct shard *shard)
{
    struct stand_ins *all = shard->sockets;

    if (!all)
        return;
    holder_fini(&all->holder);
    worker_close(shard->worker, &all->acceptor);
    free(all);
    shard->sockets = NULL;
}

const struct transport shim_transport = {
    .open = open_stand_ins,
    .start = start_stand_ins,
    .close = close_stand_ins,
    .connect = pair_connect,
    .hang_up = pair_hang_up,
    .transmit = pair_transmit,
    .rebind = pair_rebind,
    .count_overflow = holder_count_overflow,
};
