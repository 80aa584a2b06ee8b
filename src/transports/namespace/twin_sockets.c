#include "transports/namespace/twin_sockets.h"

#include "base/file.h"
#include "io/netlink_message.h"
#include "transports/held/naming.h"
#include "transports/namespace/forward.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

enum { CLOSURES_MAX = 64, CLOSURE_BYTES = 1024, SURVIVORS_TEXT_MAX = 16 << 20 };

bool twin_sockets_init(struct twin_sockets *sockets)
{
    list_init(&sockets->all);
    sockets->survivors = epoll_create1(EPOLL_CLOEXEC);
    return sockets->survivors >= 0 &&
           TABLE_INIT(&sockets->by_cookie, struct twin_socket, by_cookie, cookie);
}

static void twin_socket_free(struct twin_sockets *sockets, struct twin_socket *sock)
{
    mirror_release(sock->mirror);
    fd_close(&sock->groups);
    table_remove(&sockets->by_cookie, sock);
    list_remove(&sock->node);
    free(sock);
}

void twin_sockets_fini(struct twin_sockets *sockets)
{
    LIST_EACH_OF (struct twin_socket, sock, &sockets->all, node)
        twin_socket_free(sockets, sock);
    table_fini(&sockets->by_cookie);
    fd_close(&sockets->survivors);
}

static uint64_t cookie_of(int fd)
{
    uint64_t cookie = 0;

    (void)getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof cookie });
    return cookie;
}

struct twin_socket *twin_sockets_find(const struct twin_sockets *sockets, int fd)
{
    return table_find(&sockets->by_cookie, &(uint64_t){ cookie_of(fd) });
}

bool twin_sockets_any_unbound(const struct twin_sockets *sockets, pid_t maker)
{
    LIST_EACH_OF (struct twin_socket, sock, &sockets->all, node)
        if (sock->maker == maker)
            return true;
    return false;
}

static struct mirror *take_mirror(struct twin_sockets *sockets, const struct twin_socket *sock,
                                  int fd, const union socket_addr *address, socklen_t len)
{
    struct mirror *mirror = mirror_take(&sockets->mirrors, fd, address, len);

    if (mirror && sock->link_name[0])
        memcpy(mirror->sock.link_name, sock->link_name, sizeof sock->link_name);
    return mirror;
}

/* So that a port which the twin picks by itself cannot be taken on the host. */
static int reserve_port(struct twin_sockets *sockets, struct twin_socket *sock, int fd)
{
    sock->mirror = take_mirror(sockets, sock, fd, NULL, 0);
    return sock->mirror && pin_port(fd, sock->mirror->bound.port) ? 0 : errno;
}

int twin_sockets_add(struct twin_sockets *sockets, int fd, pid_t maker)
{
    struct twin_socket *sock = malloc(sizeof *sock);
    struct epoll_event entry = { .data.u64 = cookie_of(fd) };
    int error;

    if (!sock)
        return ENOMEM;
    *sock = (struct twin_socket){ .cookie = entry.data.u64, .groups = -1, .maker = maker };
    table_insert(&sockets->by_cookie, sock);
    list_append(&sockets->all, &sock->node);
    error = naming_read(&sockets->mirrors.holder, maker, sock->link_name);
    if (!error)
        error = epoll_ctl(sockets->survivors, EPOLL_CTL_ADD, fd, &entry) == 0
                    ? reserve_port(sockets, sock, fd)
                    : errno;
    if (error)
        twin_socket_free(sockets, sock);
    return error;
}

int twin_socket_bind(struct twin_sockets *sockets, struct twin_socket *sock, int fd,
                     const union socket_addr *address, socklen_t len)
{
    int error;

    /* First, as the port kept for it may be the one that it asks for. */
    forward_read_wire(&sockets->mirrors, WIRE_SLOTS);
    mirror_release(sock->mirror);
    sock->mirror = take_mirror(sockets, sock, fd, address, len);
    if (sock->mirror && pin_port(fd, sock->mirror->bound.port) &&
        bind(fd, &address->any, len) == 0) {
        sock->maker = 0;
        return 0;
    }
    error = errno;
    mirror_release(sock->mirror);
    reserve_port(sockets, sock, fd);
    return error;
}

/* The news of a close can overtake the socket's last datagrams. */
static void bury(struct twin_sockets *sockets, struct twin_socket *sock)
{
    forward_read_wire(&sockets->mirrors, WIRE_SLOTS);
    twin_socket_free(sockets, sock);
}

void twin_sockets_read_closures(struct twin_sockets *sockets)
{
    for (int i = 0; i < CLOSURES_MAX; i++) {
        uint8_t message[CLOSURE_BYTES];
        ssize_t len = recv(sockets->mirrors.shared->closures, message, sizeof message, 0);
        struct reader r = reader_of(message, (size_t)MAX(len, 0));
        struct inet_diag_msg closed;
        struct twin_socket *sock;

        if (len < 0 && errno == ENOBUFS)
            twin_sockets_sweep(sockets);
        if (!reader_skip(&r, NLMSG_HDRLEN) || !netlink_take(&r, &closed, sizeof closed))
            return;
        sock =
            table_find(&sockets->by_cookie, &(uint64_t){ (uint64_t)closed.id.idiag_cookie[1] << 32 |
                                                         closed.id.idiag_cookie[0] });
        if (sock)
            bury(sockets, sock);
    }
}

void twin_sockets_sweep(struct twin_sockets *sockets)
{
    static const char label[] = " data:";
    char *text = proc_read(SURVIVORS_TEXT_MAX, NULL, "/proc/self/fdinfo/%d", sockets->survivors);

    if (!text)
        return;
    for (char *at = text; (at = strstr(at, label));) {
        uint64_t cookie = strtoull(at + strlen(label), &at, 16);
        struct twin_socket *sock = table_find(&sockets->by_cookie, &cookie);

        if (sock)
            sock->survives = true;
    }
    free(text);
    LIST_EACH_OF (struct twin_socket, sock, &sockets->all, node) {
        if (sock->survives)
            sock->survives = false;
        else
            bury(sockets, sock);
    }
}
