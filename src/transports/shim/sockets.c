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
static bool grow_stand_in(const struct kept *kept)
{
    int before = buffer_size(kept->stand_in.fd, SO_SNDBUF);
    int wanted = buffer_size(kept->real.fd, SO_RCVBUF);

    /* The kernel doubles what it is given, which pays for our header on each datagram. */
    if (wanted > before / 2)
        (void)setsockopt(kept->stand_in.fd, SOL_SOCKET, SO_SNDBUF, &wanted, sizeof wanted);
    return buffer_size(kept->stand_in.fd, SO_SNDBUF) > before;
}

bool kept_tell(const struct kept *kept, const struct handover *header, const uint8_t *data,
               size_t len)
{
    struct iovec parts[] = { { (void *)header, sizeof *header }, { (void *)data, len } };
    const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts) };

    while (sendmsg(kept->stand_in.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN || !grow_stand_in(kept))
            return false;
    }
    return true;
}

void kept_report(const struct kept *kept, int error)
{
    const struct handover header = { HANDOVER_MAGIC, HANDOVER_ERROR, error };
    int unread = 0;

    /* A socket holds one error, not a queue of them. */
    if (ioctl(kept->stand_in.fd, SIOCOUTQ, &unread) == 0 && unread == 0)
        kept_tell(kept, &header, NULL, 0);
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

static void count_overflow_of(struct kept *kept)
{
    route_count_overflow(kept->keeper->route, kept->inbound,
                         udp_take_overflow(kept->real.fd, &kept->overflow));
}

static void kept_free(struct kept *kept)
{
    struct keeper *keeper = kept->keeper;
    struct worker *worker = keeper->route->worker;
    bool adopted = kept->real.fd >= 0;

    flows_end(kept);
    count_overflow_of(kept);
    worker_close(worker, &kept->stand_in);
    worker_close(worker, &kept->real);
    worker_remove_alarm(worker, &kept->closing);
    list_remove(&kept->node);
    worker_bury(worker, &kept->grave, kept);
    keeper->shared->alive -= adopted;
}

static void on_closing(struct alarm *alarm)
{
    struct kept *kept = CONTAINER_OF(alarm, struct kept, closing);
    struct worker *worker = kept->keeper->route->worker;
    uint64_t next_ns = flows_drain(kept);

    if (next_ns == NEVER && (kept->drained || list_empty(&kept->flows))) {
        kept_free(kept);
        return;
    }
    kept->drained = next_ns == NEVER;
    worker_set_alarm(worker, alarm,
                     MAX(kept->drained ? 0 : next_ns, worker->now_ns) +
                         (kept->drained ? CLOSING_LINGER_NS : 1));
}

/* The real socket stays open until what the program sent has left. */
static void begin_closing(struct kept *kept)
{
    kept->keeper->shared->held -= kept->real.fd >= 0;
    worker_close(kept->keeper->route->worker, &kept->stand_in);
    on_closing(&kept->closing);
}

/* With IP_RECVERR, epoll would report the socket for as long as these are queued. */
static void discard_error_queue(int fd)
{
    for (int i = 0; i < READS_MAX && recv(fd, NULL, 0, MSG_ERRQUEUE | MSG_DONTWAIT) >= 0; i++)
        continue;
}

static void on_real(struct watch *watch)
{
    struct kept *kept = CONTAINER_OF(watch, struct kept, real);
    struct worker *worker = kept->keeper->route->worker;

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
                kept_report(kept, errno);
            if (i == 0)
                discard_error_queue(watch->fd);
            return;
        }
        header.address_len = message.msg_namelen;
        header.control_len = message.msg_controllen;
        worker_read_clock(worker);
        flows_receive(kept, &header, part.iov_base, (size_t)len);
    }
}

/* Returns the answer. On success the descriptor is taken, and *real becomes -1. */
static int adopt(struct kept *kept, int *real)
{
    struct keeper *keeper = kept->keeper;
    const int buffer_bytes = STAND_IN_BUFFER_BYTES;

    if (*real < 0 || *real >= keeper->route->relay->descriptor_ceiling)
        return EMFILE;
    kept->real.fd = *real;
    if (!worker_watch(keeper->route->worker, &kept->real)) {
        kept->real.fd = -1;
        return ENOMEM;
    }
    *real = -1;
    (void)setsockopt(kept->stand_in.fd, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
    keeper->shared->alive++;
    keeper->shared->held++;
    return 0;
}

static void greet(struct kept *kept, const struct handover *header, int *attached)
{
    struct private_lab *shared = kept->keeper->shared;
    int error = EACCES;

    if (sodium_memcmp(header->control, &shared->setting[HANDOVER_NAME_LEN], HANDOVER_KEY_LEN) ==
        0) {
        shared->shim_loaded = true;
        error = header->kind == HANDOVER_ADOPT ? adopt(kept, attached) : 0;
    }
    answer(kept->stand_in.fd, error, -1);
    if (kept->real.fd < 0)
        kept_free(kept);
}

static bool is_closed(const struct kept *kept)
{
    struct pollfd state = { .fd = kept->stand_in.fd };

    /* The hang-up may still be waiting behind its last datagrams. */
    return state.fd < 0 || (poll(&state, 1, 0) > 0 && (state.revents & POLLHUP));
}

static bool port_is_closing(struct keeper *keeper, uint16_t port)
{
    LIST_EACH (node, &keeper->sockets) {
        const struct kept *kept = CONTAINER_OF(node, struct kept, node);

        if (kept->real.fd >= 0 && udp_local_addr(kept->real.fd).port == port && is_closed(kept))
            return true;
    }
    return false;
}

static void obey(struct kept *kept, const uint8_t *message, size_t len, int *attached)
{
    struct handover header = { 0 };

    if (len >= sizeof header)
        memcpy(&header, message, sizeof header);
    if (kept->real.fd < 0) {
        greet(kept, &header, attached);
    } else if (header.magic != HANDOVER_MAGIC || header.address_len > sizeof header.address ||
               header.control_len > sizeof header.control) {
        /* Written past the shim, as stdio does on a connected socket. */
        flows_send(kept, &(struct handover){ 0 }, message, len);
    } else if (header.kind == HANDOVER_DATAGRAM) {
        flows_send(kept, &header, message + sizeof header, len - sizeof header);
    } else if (header.kind == HANDOVER_LEND) {
        answer(*attached, 0, kept->real.fd);
    } else if (header.kind == HANDOVER_AWAIT_PORT) {
        uint16_t port = ntohs(header.address.v4.sin_port);

        answer(*attached, port_is_closing(kept->keeper, port) ? EAGAIN : 0, -1);
    }
}

static void on_stand_in(struct watch *watch)
{
    struct kept *kept = CONTAINER_OF(watch, struct kept, stand_in);
    struct worker *worker = kept->keeper->route->worker;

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
            begin_closing(kept);
        else
            obey(kept, part.iov_base, (size_t)len, &attached);
        fd_close(&attached);
    }
}

static void on_door(struct watch *watch)
{
    struct keeper *keeper = CONTAINER_OF(watch, struct keeper, door);
    struct route *route = keeper->route;
    int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct kept *kept = NULL;

    if (fd >= 0 && fd < route->relay->descriptor_ceiling + SPARE_DESCRIPTORS)
        kept = malloc(sizeof *kept);
    if (!kept) {
        fd_close(&fd);
        return;
    }
    *kept = (struct kept){ keeper, { fd, on_stand_in }, { -1, on_real } };
    list_init(&kept->flows);
    list_append(&keeper->sockets, &kept->node);
    if (!worker_add_alarm(route->worker, &kept->closing, on_closing) ||
        !worker_watch(route->worker, &kept->stand_in))
        kept_free(kept);
}

static bool open_keeper(struct route *route, const struct route *before, struct error *err)
{
    struct private_lab *shared = route->spec->addressing_arg;
    struct keeper *keeper;
    struct sockaddr_un address;
    socklen_t len;

    if (before || !shared)
        return error_set(err, "the route of `midlane run` cannot be replaced while it runs");
    keeper = calloc(1, sizeof *keeper);
    if (!keeper)
        return error_no_memory(err);
    *keeper = (struct keeper){ route, shared, { -1, on_door } };
    list_init(&keeper->sockets);
    route->sockets = keeper;
    if (!flows_init(keeper))
        return error_no_memory(err);
    len = handover_address(&address, shared->setting);
    keeper->door.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (keeper->door.fd < 0 || bind(keeper->door.fd, (struct sockaddr *)&address, len) != 0 ||
        listen(keeper->door.fd, SOMAXCONN) != 0 ||
        !worker_watch_paused(route->worker, &keeper->door))
        return error_errno(err, "cannot open a Unix socket for the program's lab");
    return true;
}

static void start_keeper(struct route *route)
{
    struct keeper *keeper = route->sockets;

    worker_resume(route->worker, &keeper->door);
}

static void close_keeper(struct route *route)
{
    struct keeper *keeper = route->sockets;

    if (!keeper)
        return;
    LIST_EACH (node, &keeper->sockets)
        kept_free(CONTAINER_OF(node, struct kept, node));
    worker_close(route->worker, &keeper->door);
    flows_fini(keeper);
    free(keeper);
    route->sockets = NULL;
}

static void count_overflow(struct route *route)
{
    struct keeper *keeper = route->sockets;

    LIST_EACH (node, &keeper->sockets)
        count_overflow_of(CONTAINER_OF(node, struct kept, node));
}

const struct addressing run_addressing = {
    .open = open_keeper,
    .start = start_keeper,
    .close = close_keeper,
    .connect = flow_connect,
    .hang_up = flow_hang_up,
    .transmit = flow_transmit,
    .rebind = flow_rebind,
    .count_overflow = count_overflow,
};
