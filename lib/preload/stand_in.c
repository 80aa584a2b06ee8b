#include "preload/stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "preload/libc.h"

enum { PORT_WAIT_STEP_MS = 2, PORT_WAIT_STEPS = 5000 };

#define NAME_PREFIX "\0midlane-udp"

/* An abstract Unix socket address, with no padding. */
struct name {
    sa_family_t unix_family;
    char prefix[sizeof NAME_PREFIX - 1];
    sa_family_t family;
    uint64_t id;
};

/* The lab's name and key, copied at load: a program may clear its environment. */
static char lab[HANDOVER_NAME_LEN + HANDOVER_KEY_LEN];

static bool lab_is_known(void)
{
    const char *text = lab[0] ? NULL : getenv(HANDOVER_VARIABLE);

    if (text && strlen(text) == sizeof lab)
        memcpy(lab, text, sizeof lab);
    return lab[0] != '\0';
}

static int connect_to_lab(int fd)
{
    struct sockaddr_un address;
    socklen_t len = handover_address(&address, lab);
    int result;

    do
        result = libc()->connect(fd, (const struct sockaddr *)&address, len);
    while (result != 0 && errno == EINTR);
    return result;
}

int stand_in_tell(const struct stand_in *stand_in, const struct msghdr *message)
{
    /* The lab reads without pause, so a full buffer is a moment's wait and not the program's
     * business: a burst that a real socket takes must not meet EAGAIN here. */
    while (libc()->sendmsg(stand_in->fd, message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
        struct pollfd writable = { .fd = stand_in->fd, .events = POLLOUT };

        if (errno == EPIPE || errno == ECONNRESET)
            return fail_with(ENETDOWN);
        if (errno != EAGAIN)
            return -1;
        (void)poll(&writable, 1, -1);
    }
    return 0;
}

static int request(const struct stand_in *stand_in, struct handover *header, int attached)
{
    struct iovec part = { header, sizeof *header };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
    struct handover_rights rights;

    header->magic = HANDOVER_MAGIC;
    if (attached >= 0)
        handover_attach(&message, &rights, attached);
    return stand_in_tell(stand_in, &message);
}

static int introduce(const struct stand_in *stand_in, enum handover_kind kind, int attached)
{
    struct handover header = { .kind = kind };

    memcpy(header.control, &lab[HANDOVER_NAME_LEN], HANDOVER_KEY_LEN);
    return request(stand_in, &header, attached);
}

/* *lent becomes the descriptor that came with the answer, or -1. */
static int read_answer(int fd, int *lent)
{
    struct handover answer;
    struct handover_rights rights;
    struct iovec part = { &answer, sizeof answer };
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights
    };
    ssize_t len;

    *lent = -1;
    do
        len = libc()->recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    while (len < 0 && errno == EINTR);
    if (len != (ssize_t)sizeof answer)
        return fail_with(ENETDOWN);
    *lent = handover_detach(&message);
    return answer.error ? fail_with(answer.error) : 0;
}

/* The answer has a socket of its own, or another thread's recv() could take it. */
static int ask(const struct stand_in *stand_in, struct handover *header, int *lent)
{
    int ends[2];
    int result;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    result = request(stand_in, header, ends[1]);
    close_quietly(ends[1]);
    if (result == 0)
        result = read_answer(ends[0], lent);
    close_quietly(ends[0]);
    return result;
}

int stand_in_borrow(const struct stand_in *stand_in)
{
    struct handover header = { .kind = HANDOVER_LEND };
    int real = -1;

    if (ask(stand_in, &header, &real) != 0)
        return -1;
    return real >= 0 ? real : fail_with(EMFILE);
}

void stand_in_await_port(const struct stand_in *stand_in, const struct sockaddr *address,
                         socklen_t len)
{
    struct handover header = { .kind = HANDOVER_AWAIT_PORT };
    int none;

    header.address_len = len < sizeof header.address ? len : sizeof header.address;
    memcpy(&header.address, address, header.address_len);
    for (int step = 0; step < PORT_WAIT_STEPS; step++) {
        if (ask(stand_in, &header, &none) == 0 || errno != EAGAIN)
            return;
        (void)poll(NULL, 0, PORT_WAIT_STEP_MS);
    }
}

static int give_name(const struct stand_in *stand_in)
{
    struct name name = { .unix_family = AF_UNIX, .family = (sa_family_t)stand_in->family };
    socklen_t len = sizeof name.id;

    memcpy(name.prefix, NAME_PREFIX, sizeof name.prefix);
    if (libc()->getsockopt(stand_in->fd, SOL_SOCKET, SO_COOKIE, &name.id, &len) != 0)
        return -1;
    return libc()->bind(stand_in->fd, (const struct sockaddr *)&name, sizeof name);
}

bool stand_in_find(struct stand_in *stand_in, int fd)
{
    struct name name = { 0 };
    socklen_t len = sizeof name;
    int saved_errno = errno;
    /* Directly, because a sanitizer's getsockname() may not be ready for the first write(). */
    long result = libc()->syscall(SYS_getsockname, fd, &name, &len);

    errno = saved_errno;
    *stand_in = (struct stand_in){ fd, name.family, name.id };
    return result == 0 && len == sizeof name && name.unix_family == AF_UNIX &&
           memcmp(name.prefix, NAME_PREFIX, sizeof name.prefix) == 0;
}

static int hand_over(const struct stand_in *stand_in, int type)
{
    int real = libc()->socket(stand_in->family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int result;
    int none;

    if (real < 0)
        return -1;
    result = introduce(stand_in, HANDOVER_ADOPT, real);
    close_quietly(real);
    if (result != 0 || read_answer(stand_in->fd, &none) != 0)
        return -1;
    return type & SOCK_NONBLOCK ? fcntl(stand_in->fd, F_SETFL, O_NONBLOCK) : 0;
}

static bool is_udp(int family, int type, int protocol)
{
    return (family == AF_INET || family == AF_INET6) &&
           (type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) == SOCK_DGRAM &&
           (protocol == 0 || protocol == IPPROTO_UDP);
}

int stand_in_open(int family, int type, int protocol)
{
    struct stand_in stand_in = { .family = family };

    if (!is_udp(family, type, protocol) || !lab_is_known())
        return libc()->socket(family, type, protocol);
    stand_in.fd = libc()->socket(AF_UNIX, SOCK_SEQPACKET | (type & SOCK_CLOEXEC), 0);
    if (stand_in.fd < 0)
        return -1;
    if (give_name(&stand_in) == 0 && connect_to_lab(stand_in.fd) == 0 &&
        hand_over(&stand_in, type) == 0)
        return stand_in.fd;
    close_quietly(stand_in.fd);
    /* This process has outlived the lab, or left its network namespace. */
    return errno == ECONNREFUSED ? libc()->socket(family, type, protocol) : -1;
}

/* Lets `midlane run` tell a program that it cannot wrap from one that uses no UDP. */
__attribute__((constructor)) static void say_hello(void)
{
    int saved_errno = errno;
    struct stand_in greeter = { .fd = -1 };

    if (lab_is_known())
        greeter.fd = libc()->socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (greeter.fd >= 0) {
        int none;

        if (connect_to_lab(greeter.fd) == 0 && introduce(&greeter, HANDOVER_HELLO, -1) == 0)
            (void)read_answer(greeter.fd, &none);
        close_quietly(greeter.fd);
    }
    errno = saved_errno;
}
