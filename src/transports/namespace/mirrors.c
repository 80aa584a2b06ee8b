#include "transports/namespace/mirrors.h"

#include "base/file.h"
#include "transports/namespace/trap.h"

#include <errno.h>
#include <stdlib.h>

#ifndef IP_LOCAL_PORT_RANGE
#define IP_LOCAL_PORT_RANGE 51
#endif

struct option {
    int level;
    int name;
};

/* What decides whether a bind succeeds. */
static const struct option binding_options[] = {
    { SOL_SOCKET, SO_REUSEADDR }, { SOL_SOCKET, SO_REUSEPORT },  { SOL_SOCKET, SO_BINDTOIFINDEX },
    { IPPROTO_IP, IP_FREEBIND },  { IPPROTO_IPV6, IPV6_V6ONLY },
};

/* All that a packet is rebuilt from. The twin has already checked SO_BROADCAST. */
static const struct option mirror_options[] = {
    { SOL_SOCKET, SO_BROADCAST },        { IPPROTO_IP, IP_PKTINFO },
    { IPPROTO_IP, IP_RECVTTL },          { IPPROTO_IP, IP_RECVTOS },
    { IPPROTO_IP, IP_RECVERR },          { IPPROTO_IPV6, IPV6_RECVPKTINFO },
    { IPPROTO_IPV6, IPV6_RECVHOPLIMIT }, { IPPROTO_IPV6, IPV6_RECVTCLASS },
    { IPPROTO_IPV6, IPV6_RECVERR },      { IPPROTO_IP, IP_MULTICAST_ALL },
};

static void copy_option(int from, int to, int level, int name)
{
    udp_set_option(to, level, name, udp_get_option(from, level, name));
}

bool pin_port(int fd, uint16_t port)
{
    return udp_set_option(fd, IPPROTO_IP, IP_LOCAL_PORT_RANGE, (int)((uint32_t)port << 16 | port));
}

static int open_like(int fd, int family, const union socket_addr *address, socklen_t len)
{
    const union socket_addr anywhere = { .v6.sin6_family = (sa_family_t)family };
    int real = udp_open(family);

    if (real < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(mirror_options); i++)
        udp_set_option(real, mirror_options[i].level, mirror_options[i].name, 1);
    for (size_t i = 0; i < host_option_count; i++)
        if (!host_options[i].is_membership)
            copy_option(fd, real, host_options[i].level, host_options[i].name);
    udp_set_option(real, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    for (size_t i = 0; address && i < ARRAY_LEN(binding_options); i++)
        copy_option(fd, real, binding_options[i].level, binding_options[i].name);
    if (bind(real, address ? &address->any : &anywhere.any, address ? len : sizeof anywhere) != 0)
        fd_close(&real);
    return real;
}

struct mirror *mirror_take(struct mirrors *mirrors, int fd, const union socket_addr *address,
                           socklen_t len)
{
    int family = udp_get_option(fd, SOL_SOCKET, SO_DOMAIN);
    int real = open_like(fd, family, address, len);
    struct mirror *mirror;
    struct addr bound;
    bool v6only;
    int error;

    if (real < 0)
        return NULL;
    bound = udp_local_addr(real);
    v6only = family == AF_INET6 && udp_get_option(real, IPPROTO_IPV6, IPV6_V6ONLY);
    for (mirror = mirrors->by_port[bound.port]; mirror; mirror = mirror->next) {
        if (mirror->users && addr_equal(&mirror->bound, &bound) && mirror->family == family &&
            mirror->v6only == v6only) {
            fd_close(&real);
            mirror->users++;
            return mirror;
        }
    }
    mirror = malloc(sizeof *mirror);
    if (!mirror) {
        fd_close(&real);
        return NULL;
    }
    *mirror = (struct mirror){ .next = mirrors->by_port[bound.port],
                               .bound = bound,
                               .family = family,
                               .v6only = v6only,
                               .users = 1,
                               .source = { bound.ip, bound.ip } };
    mirrors->by_port[bound.port] = mirror;
    error = held_socket_init(&mirror->sock, &mirrors->holder)
                ? held_socket_adopt(&mirror->sock, &real)
                : ENOMEM;
    if (!error)
        return mirror;
    fd_close(&real);
    held_socket_free(&mirror->sock);
    errno = error;
    return NULL;
}

void mirror_release(struct mirror *mirror)
{
    if (mirror && --mirror->users == 0)
        held_socket_close(&mirror->sock);
}

void mirror_forget(struct held_socket *sock)
{
    struct mirror *mirror = CONTAINER_OF(sock, struct mirror, sock);
    struct mirror **link =
        &CONTAINER_OF(sock->holder, struct mirrors, holder)->by_port[mirror->bound.port];

    while (*link != mirror)
        link = &(*link)->next;
    *link = mirror->next;
}

bool mirrors_port_is_closing(const struct mirrors *mirrors, uint16_t port)
{
    const struct mirror *mirror = mirrors->by_port[port];

    while (mirror && mirror->users)
        mirror = mirror->next;
    return mirror != NULL;
}

struct mirror *mirrors_find(const struct mirrors *mirrors, const struct addr *addr)
{
    struct mirror *best = NULL;

    for (struct mirror *mirror = mirrors->by_port[addr->port]; mirror; mirror = mirror->next) {
        if (!mirror->users || (ip_is_v4(&addr->ip) ? mirror->v6only : mirror->family == AF_INET))
            continue;
        if (ip_equal(&mirror->bound.ip, &addr->ip))
            return mirror;
        if (!best || ip_is_any(&mirror->bound.ip))
            best = mirror;
    }
    return best;
}
