#include "transports/namespace/calls.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <linux/io_uring.h>

enum {
    SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
    OPTION_BYTES = 512,
    RING_TEXT_MAX = 16 << 20,
    /* IORING_SETUP_REGISTERED_FD_ONLY, which is newer than some systems' headers. */
    RING_WITHOUT_DESCRIPTOR = 1 << 15,
};

#define CANNOT_INSPECT "cannot be inspected (it is not dumpable, or ptrace is restricted)"

static void note_escape(const struct twin_sockets *sockets, const struct trapped_call *call,
                        const char *how)
{
    escapes_note(sockets->mirrors.shared->escapes, call->thread, how);
}

static bool is_internet(int family)
{
    return family == AF_INET || family == AF_INET6;
}

static bool is_udp(int family, int type, int protocol)
{
    return is_internet(family) && (type & ~SOCKET_FLAGS) == SOCK_DGRAM &&
           (protocol == 0 || protocol == IPPROTO_UDP);
}

static bool can_carry_udp(int family, int type, int protocol)
{
    if (!is_internet(family))
        return family == AF_PACKET || family == AF_XDP;
    if ((type & ~SOCKET_FLAGS) == SOCK_RAW)
        return protocol == IPPROTO_UDP || protocol == IPPROTO_RAW;
    return (type & ~SOCKET_FLAGS) == SOCK_DGRAM && protocol == IPPROTO_UDPLITE;
}

static void give_socket(struct twin_sockets *sockets, const struct trapped_call *call, int family,
                        int type)
{
    int fd = helper_socket(&sockets->mirrors.shared->helper, family, type, 0);
    int error = fd < 0 ? errno : twin_sockets_add(sockets, fd, process_of(call->thread).pid);

    if (error)
        trap_finish(call, error);
    else
        trap_give(call, fd, type & SOCK_CLOEXEC);
    fd_close(&fd);
}

static void serve_socket(struct twin_sockets *sockets, const struct trapped_call *call)
{
    int family = (int)call->arguments[0];
    int type = (int)call->arguments[1];
    int protocol = (int)call->arguments[2];

    if (is_udp(family, type, protocol)) {
        /* A socket of ours would take such a process out of its sandbox. */
        if (!process_has_own_network(call->thread)) {
            give_socket(sockets, call, family, type);
            return;
        }
        note_escape(sockets, call, "opened a UDP socket in a network namespace of its own");
    } else if (can_carry_udp(family, type, protocol)) {
        /* It has no more privilege than we have, so it fails if we do. */
        int trial = socket(family, type | SOCK_CLOEXEC, protocol);

        if (trial >= 0)
            note_escape(sockets, call, "opened a raw, packet or UDP-Lite socket");
        fd_close(&trial);
    }
    trap_continue(call);
}

/* The socket of the call's first argument, if it is one of ours. *fd is the caller's to close. */
static struct twin_socket *socket_of(struct twin_sockets *sockets, const struct trapped_call *call,
                                     int *fd)
{
    pid_t pid = process_of(call->thread).pid;
    struct twin_socket *sock;

    *fd = process_borrow(pid, (int)call->arguments[0]);
    if (*fd < 0 && errno != EBADF && twin_sockets_any_unbound(sockets, pid))
        note_escape(sockets, call, CANNOT_INSPECT);
    if (*fd < 0 || !trap_is_waiting(call))
        return NULL;
    sock = twin_sockets_find(sockets, *fd);
    if (!sock && udp_get_option(*fd, SOL_SOCKET, SO_TYPE) == SOCK_DGRAM &&
        udp_get_option(*fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_UDP)
        note_escape(sockets, call, "used a UDP socket that midlane did not make");
    return sock;
}

static bool serve_bind(struct twin_sockets *sockets, const struct trapped_call *call, bool may_wait)
{
    union {
        union socket_addr address;
        struct sockaddr_storage room;
    } to = { .room = { 0 } };
    socklen_t len = (socklen_t)call->arguments[2];
    int fd;
    struct twin_socket *sock = socket_of(sockets, call, &fd);
    int error;

    /* The kernel has the right error for what is left. */
    if (!sock || udp_local_addr(fd).port || len > sizeof to ||
        !trap_read(call, call->arguments[1], &to, len)) {
        fd_close(&fd);
        trap_continue(call);
        return true;
    }
    if (sockets->mirrors.by_port[ntohs(to.address.v4.sin_port)])
        twin_sockets_sweep(sockets);
    if (may_wait && mirrors_port_is_closing(&sockets->mirrors, ntohs(to.address.v4.sin_port))) {
        fd_close(&fd);
        return false;
    }
    error = twin_socket_bind(sockets, sock, fd, &to.address, len);
    fd_close(&fd);
    trap_finish(call, error);
    return true;
}

static const struct host_option *host_option_of(const struct trapped_call *call)
{
    for (size_t i = 0; i < host_option_count; i++)
        if (host_options[i].level == (int)call->arguments[1] &&
            host_options[i].name == (int)call->arguments[2])
            return &host_options[i];
    return NULL;
}

/* Any socket's membership serves the whole host, and this one outlasts a change of mirror. */
static int groups_of(struct twin_socket *sock)
{
    if (sock->groups < 0)
        sock->groups = udp_open(sock->mirror->family);
    return sock->groups;
}

static void serve_setsockopt(struct twin_sockets *sockets, const struct trapped_call *call)
{
    const struct host_option *option = host_option_of(call);
    socklen_t len = MIN((socklen_t)call->arguments[4], OPTION_BYTES);
    uint8_t value[OPTION_BYTES];
    int fd = -1;
    struct twin_socket *sock = option ? socket_of(sockets, call, &fd) : NULL;

    fd_close(&fd);
    if (sock && sock->mirror && trap_read(call, call->arguments[3], value, len) &&
        setsockopt(option->is_membership ? groups_of(sock) : sock->mirror->sock.real.fd,
                   option->level, option->name, value, len) != 0)
        trap_finish(call, errno);
    else
        trap_continue(call);
}

/* Rings are allowed as long as each request can be seen before the kernel takes it. */
static void serve_ring_setup(const struct trapped_call *call)
{
    struct io_uring_params asked;

    if (trap_read(call, call->arguments[1], &asked, sizeof asked) &&
        !(asked.flags & (IORING_SETUP_SQPOLL | RING_WITHOUT_DESCRIPTOR))) {
        trap_continue(call);
        return;
    }
    log_warn("refused an io_uring that could open sockets unseen",
             FIELD_TEXT("process", process_of(call->thread).name));
    trap_finish(call, EPERM);
}

/* The kernel lists a waiting request as "opcode:SOCKET, fd:FAMILY, flags:0, off:TYPE, …". */
static bool asks_for_datagram_socket(const char *listing)
{
    static const char request[] = "opcode:SOCKET, fd:";

    for (const char *at = listing; (at = strstr(at, request)); at++) {
        int family = (int)strtol(at + strlen(request), NULL, 10);
        const char *type = strstr(at, "off:");

        if (family == AF_PACKET || family == AF_XDP ||
            (is_internet(family) &&
             (!type || (strtol(type + strlen("off:"), NULL, 10) & ~SOCKET_FLAGS) != SOCK_STREAM)))
            return true;
    }
    return false;
}

static void serve_ring_enter(const struct twin_sockets *sockets, const struct trapped_call *call)
{
    char *listing =
        proc_read(RING_TEXT_MAX, NULL, "/proc/%d/fdinfo/%d", call->thread, (int)call->arguments[0]);

    if (listing ? !strstr(listing, "\nSQEs:") : errno != ENOENT)
        note_escape(sockets, call, "used an io_uring that midlane could not look into");
    else if (listing && asks_for_datagram_socket(listing))
        note_escape(sockets, call, "opened a UDP socket through io_uring");
    free(listing);
    trap_continue(call);
}

bool calls_serve(struct twin_sockets *sockets, const struct trapped_call *call, bool may_wait)
{
    switch (call->kind) {
    case CALL_SOCKET:
        serve_socket(sockets, call);
        break;
    case CALL_BIND:
        return serve_bind(sockets, call, may_wait);
    case CALL_SETSOCKOPT:
        serve_setsockopt(sockets, call);
        break;
    case CALL_RING_SETUP:
        serve_ring_setup(call);
        break;
    case CALL_RING_ENTER:
        serve_ring_enter(sockets, call);
        break;
    case CALL_UNKNOWN:
        note_escape(sockets, call, CANNOT_INSPECT);
        trap_continue(call);
        break;
    }
    return true;
}
