/* Makes the namespace before the program is forked, so that a refusal leaves a choice. */
#include "transports/namespace/setup.h"

#include "base/file.h"
#include "base/random.h"
#include "transports/namespace/mirrors.h"

#include <errno.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

static int open_inside(const struct namespace_shared *shared, int family, int type, int protocol)
{
    return helper_socket(&shared->helper, family, type | SOCK_NONBLOCK, protocol);
}

static bool can_pin_ports(struct error *err)
{
    int fd = udp_open(AF_INET);
    bool can = fd >= 0 && pin_port(fd, 0);

    fd_close(&fd);
    return can || error_errno(err, "cannot pin a socket's port");
}

static bool watch_closures(struct namespace_shared *shared, struct error *err)
{
    const struct sockaddr_nl groups = { .nl_family = AF_NETLINK,
                                        .nl_groups = 1u << (SKNLGRP_INET_UDP_DESTROY - 1) |
                                                     1u << (SKNLGRP_INET6_UDP_DESTROY - 1) };

    shared->closures = open_inside(shared, AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
    return (shared->closures >= 0 &&
            bind(shared->closures, (const struct sockaddr *)&groups, sizeof groups) == 0) ||
           error_errno(err, "cannot watch the sockets of a network namespace");
}

static const char *advice(int cause)
{
    switch (cause) {
    case EPERM:
    case EACCES:
    case EROFS:
        return "allow user namespaces: in Docker, --security-opt seccomp=unconfined --security-opt "
               "apparmor=unconfined --security-opt systempaths=unconfined; on Ubuntu, sysctl "
               "kernel.apparmor_restrict_unprivileged_userns=0; on Debian, sysctl "
               "kernel.unprivileged_userns_clone=1";
    case ENOSPC:
        return "raise the sysctls user.max_user_namespaces and user.max_net_namespaces";
    default:
        return "it needs Linux 6.3, with veth, sch_ingress, cls_bpf and udp_diag";
    }
}

bool namespace_open(struct namespace_shared *shared, struct error *err)
{
    /* Random, so that the program cannot come upon it. */
    uint32_t mark = (uint32_t)random_u64() | 1;
    struct error cause;

    shared->helper = (struct helper){ 0, -1 };
    shared->twin = (struct twin){ -1, -1 };
    shared->wire = (struct wire){ -1 };
    shared->closures = shared->listener = -1;
    if (can_pin_ports(&cause) && helper_start(&shared->helper, &cause) &&
        twin_open(&shared->twin, open_inside(shared, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), mark,
                  &cause) &&
        wire_open(&shared->wire, open_inside(shared, AF_PACKET, SOCK_DGRAM, 0), mark, &cause) &&
        watch_closures(shared, &cause))
        return true;
    error_set(err, "%s (%s)", cause.text, advice(errno));
    namespace_close(shared);
    return false;
}

void namespace_close(struct namespace_shared *shared)
{
    fd_close(&shared->listener);
    helper_detach(&shared->helper);
    fd_close(&shared->closures);
    wire_close(&shared->wire);
    twin_close(&shared->twin);
}
