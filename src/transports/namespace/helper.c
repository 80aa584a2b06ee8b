#include "transports/namespace/helper.h"

#include "base/file.h"
#include "base/thread.h"
#include "io/rights.h"
#include "transports/namespace/trap.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct request {
    int family;
    int type;
    int protocol;
};

/* Under /proc/sys/net. A NULL value is the host's. */
static const struct {
    const char *name;
    const char *value;
} settings[] = {
    /* Datagrams come in from outside with loopback's and the host's own addresses. */
    { "ipv4/conf/all/route_localnet", "1" },
    { "ipv4/conf/all/accept_local", "1" },
    { "ipv4/conf/all/rp_filter", "0" },
    { "ipv4/conf/default/rp_filter", "0" },
    { "ipv4/conf/lo/rp_filter", "0" },
    /* No link-local addresses but the host's. */
    { "ipv6/conf/default/addr_gen_mode", "1" },
    /* The mirror's bind decides on privilege. */
    { "ipv4/ip_unprivileged_port_start", "0" },
    { "ipv4/ip_local_port_range", NULL },
    { "ipv4/ip_default_ttl", NULL },
    { "ipv4/ip_nonlocal_bind", NULL },
    { "ipv6/ip_nonlocal_bind", NULL },
    { "ipv6/bindv6only", NULL },
};

static int open_setting(size_t index, int flags)
{
    char path[96];

    snprintf(path, sizeof path, "/proc/sys/net/%s", settings[index].name);
    return open(path, flags | O_CLOEXEC);
}

/* Returns 0 or an errno. */
static int enter_namespace(void)
{
    char hosts[ARRAY_LEN(settings)][32] = { 0 };

    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        int fd = open_setting(i, O_RDONLY);

        if (fd >= 0 && read(fd, hosts[i], sizeof hosts[i] - 1) < 0)
            hosts[i][0] = '\0';
        fd_close(&fd);
    }
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0)
        return errno;
    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        const char *value = settings[i].value ? settings[i].value : hosts[i];
        int fd = open_setting(i, O_WRONLY);
        bool written = fd >= 0 && file_write_all(fd, value, strlen(value));

        fd_close(&fd);
        /* The kernel may have no IPv6. */
        if (!written && errno != ENOENT)
            return errno;
    }
    return 0;
}

static void answer(int channel, int error, int fd)
{
    rights_send(channel, &error, sizeof error, fd);
    /* Said again after the close, so that our copy is never taken for the program's. */
    fd_close(&fd);
    rights_send(channel, &error, sizeof error, -1);
}

/* Returns the listener, or -1. */
static int serve(int channel)
{
    struct request request;
    int listener = -1;
    int fd;

    while (rights_receive(channel, &request, sizeof request, &fd)) {
        if (fd >= 0) {
            listener = fd;
            continue;
        }
        fd = socket(request.family, request.type, request.protocol);
        answer(channel, fd < 0 ? errno : 0, fd);
    }
    return listener;
}

_Noreturn static void keep(int channel)
{
    struct pollfd listener = { .events = POLLIN };
    int error;

    /* It must hold no pipe, terminal or folder that someone waits for. */
    thread_block_signals();
    setsid();
    prctl(PR_SET_NAME, "midlane-helper");
    channel = dup2(channel, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    error = chdir("/") == 0 ? enter_namespace() : errno;
    answer(channel, error, -1);
    listener.fd = error ? -1 : serve(channel);
    while (listener.fd >= 0 && poll(&listener, 1, -1) > 0 && !(listener.revents & POLLHUP))
        trap_wave_through(listener.fd);
    _exit(0);
}

static bool read_answer(const struct helper *helper, int *fd)
{
    int error = 0;
    int none;

    if (!rights_receive(helper->channel, &error, sizeof error, fd))
        return false;
    if (!rights_receive(helper->channel, &error, sizeof error, &none))
        error = errno;
    if (error)
        fd_close(fd);
    errno = error;
    return error == 0;
}

bool helper_start(struct helper *helper, struct error *err)
{
    int ends[2];
    int none;

    *helper = (struct helper){ 0, -1 };
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        helper->pid = fork();
        if (helper->pid == 0)
            keep(ends[1]);
        fd_close(&ends[1]);
        helper->channel = ends[0];
    }
    return (helper->pid > 0 && read_answer(helper, &none)) ||
           error_errno(err, "cannot make a network namespace");
}

int helper_socket(const struct helper *helper, int family, int type, int protocol)
{
    const struct request request = { family, type, protocol };
    int fd = -1;

    if (rights_send(helper->channel, &request, sizeof request, -1) && read_answer(helper, &fd) &&
        fd < 0)
        errno = EMFILE;
    return fd;
}

bool helper_hand_over(const struct helper *helper, int listener)
{
    return rights_send(helper->channel, &(struct request){ 0 }, sizeof(struct request), listener);
}

void helper_detach(struct helper *helper)
{
    fd_close(&helper->channel);
}
