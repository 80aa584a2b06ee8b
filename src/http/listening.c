#include "http/listening.h"

#include "base/file.h"

#include <netinet/tcp.h>

enum { BACKLOG = 128, INHERITED_MAX = 8 };

struct listening {
    struct addr wanted;
    struct addr bound;
    int fd;
};

static struct {
    struct listening each[INHERITED_MAX];
    size_t count;
    bool is_check;
} inherited;

static int listen_on(const struct addr *wanted, struct addr *bound, struct error *err)
{
    int family = addr_family(wanted);
    union socket_addr name;
    socklen_t len = addr_to_socket(wanted, family, &name);
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;
    int off = 0;

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        (family == AF_INET6 && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off) != 0) ||
        bind(fd, &name.any, len) != 0 || listen(fd, BACKLOG) != 0 ||
        getsockname(fd, &name.any, &len) != 0) {
        error_errno(err, "cannot listen on %s", addr_text(wanted).text);
        fd_close(&fd);
        return -1;
    }
    *bound = addr_from_socket(&name.any);
    return fd;
}

int listening_open(const struct addr *wanted, struct addr *bound, struct error *err)
{
    struct addr asked = *wanted;

    for (size_t i = 0; i < inherited.count; i++) {
        struct listening *old = &inherited.each[i];
        int fd = old->fd;

        if (fd >= 0 && addr_equal(wanted, &old->wanted)) {
            old->fd = -1;
            *bound = old->bound;
            return fd;
        }
        if (wanted->port != old->bound.port)
            continue;
        fd_close(&old->fd);
        if (inherited.is_check)
            asked.port = 0;
    }
    return listen_on(&asked, bound, err);
}

static void keep(struct listening *listening, struct saved *saved)
{
    saved_addr(saved, 1, &listening->wanted);
    saved_addr(saved, 2, &listening->bound);
    listening->fd = saved_descriptor(saved, 3, listening->fd);
    saved_leave(saved);
}

void listening_save(int fd, const struct addr *wanted, const struct addr *bound,
                    struct saved *saved)
{
    if (saved_enter(saved, 1, true))
        keep(&(struct listening){ *wanted, *bound, fd }, saved);
}

void listening_restore(struct saved *saved, bool is_check)
{
    inherited.is_check = is_check;
    while (inherited.count < INHERITED_MAX && saved_enter(saved, 1, true))
        keep(&inherited.each[inherited.count++], saved);
}

void listening_forget(void)
{
    while (inherited.count > 0)
        fd_close(&inherited.each[--inherited.count].fd);
}
