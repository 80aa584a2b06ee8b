#include "offload/kernel/hook.h"

#include "base/file.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    /* BPF_TCX_INGRESS, which Debian 12's headers are too old to name. */
    TCX_INGRESS = 46,
    /* After the priorities that tc picks by itself, so that other filters see a packet first. */
    FILTER_PRIORITY = 50000,
    HANDLES_MAX = 32,
};

/* The name is free again the moment that its holder dies, and is private to the network namespace.
 */
static int lock_handle(unsigned handle)
{
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int len = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "midlane-offload-%u", handle);

    if (fd >= 0 &&
        bind(fd, (const struct sockaddr *)&name,
             (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)len) != 0)
        fd_close(&fd);
    return fd;
}

static struct bpf_tc_hook ingress_of(unsigned interface)
{
    struct bpf_tc_hook ingress;

    /* libbpf wants the padding zeroed too. */
    memset(&ingress, 0, sizeof ingress);
    ingress.sz = sizeof ingress;
    ingress.ifindex = (int)interface;
    ingress.attach_point = BPF_TC_INGRESS;
    return ingress;
}

static void describe_filter(struct bpf_tc_opts *filter, unsigned handle)
{
    memset(filter, 0, sizeof *filter);
    filter->sz = sizeof *filter;
    filter->handle = handle;
    filter->priority = FILTER_PRIORITY;
}

/* The qdisc stays, since other filters may hang on it by now. */
static void remove_filter(unsigned interface, unsigned handle)
{
    struct bpf_tc_hook ingress = ingress_of(interface);
    struct bpf_tc_opts filter;

    describe_filter(&filter, handle);
    bpf_tc_detach(&ingress, &filter);
}

void hooks_init(struct hooks *hooks)
{
    const char *wanted = getenv("MIDLANE_OFFLOAD_HOOK");
    struct if_nameindex *interfaces = if_nameindex();

    *hooks = (struct hooks){ .clsact = wanted && strcmp(wanted, "clsact") == 0, .handle_lock = -1 };
    for (unsigned number = 0; number < HANDLES_MAX; number++) {
        /* "mid" in ASCII, so that no other program's filter has it by chance. */
        unsigned handle = 0x6d696400 + number;
        int lock = lock_handle(handle);

        for (const struct if_nameindex *each = interfaces; lock >= 0 && each && each->if_index;
             each++)
            remove_filter(each->if_index, handle);
        if (hooks->handle_lock < 0) {
            hooks->handle = handle;
            hooks->handle_lock = lock;
        } else {
            fd_close(&lock);
        }
    }
    if (interfaces)
        if_freenameindex(interfaces);
}

void hooks_fini(struct hooks *hooks)
{
    fd_close(&hooks->handle_lock);
}

static bool add_filter(const struct hooks *hooks, unsigned interface, int program)
{
    struct bpf_tc_hook ingress = ingress_of(interface);
    struct bpf_tc_opts filter;
    int result = hooks->handle_lock < 0 ? -EUSERS : bpf_tc_hook_create(&ingress);

    describe_filter(&filter, hooks->handle);
    filter.prog_fd = program;
    filter.flags = BPF_TC_F_REPLACE;
    if (result == 0 || result == -EEXIST)
        result = bpf_tc_attach(&ingress, &filter);
    errno = -result;
    return result == 0;
}

bool hook_attach(struct hooks *hooks, struct hook *hook, int program)
{
    hook->link = -1;
    hook->filtered = false;
    if (!hooks->clsact) {
        hook->link =
            bpf_link_create(program, (int)hook->interface, (enum bpf_attach_type)TCX_INGRESS, NULL);
        if (hook->link >= 0 || errno != EINVAL)
            return hook->link >= 0;
        hooks->clsact = true;
    }
    hook->filtered = add_filter(hooks, hook->interface, program);
    return hook->filtered;
}

void hook_detach(const struct hooks *hooks, struct hook *hook)
{
    fd_close(&hook->link);
    if (hook->filtered)
        remove_filter(hook->interface, hooks->handle);
    hook->filtered = false;
}
