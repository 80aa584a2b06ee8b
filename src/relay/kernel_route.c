#include "relay/kernel_route.h"

#include "base/file.h"
#include "base/reader.h"
#include "base/writer.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>

enum { MESSAGE_BYTES = 2048, NOTICES_MAX = 4096 };

int kernel_route_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
}

static size_t wire_size(const struct ip *ip)
{
    return ip_is_v4(ip) ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static void write_address(struct writer *w, uint16_t type, const struct ip *ip)
{
    const struct rtattr attribute = { (uint16_t)RTA_LENGTH(wire_size(ip)), type };

    writer_bytes(w, &attribute, sizeof attribute);
    writer_bytes(w, ip->bytes + sizeof ip->bytes - wire_size(ip), wire_size(ip));
}

static bool ask(int fd, const struct ip *from, const struct ip *to)
{
    uint8_t bits = (uint8_t)(wire_size(to) * 8);
    const struct rtmsg question = { .rtm_family = ip_is_v4(to) ? AF_INET : AF_INET6,
                                    .rtm_dst_len = bits,
                                    .rtm_src_len = from ? bits : 0 };
    const struct nlmsghdr header = {
        .nlmsg_len =
            (uint32_t)(NLMSG_LENGTH(sizeof question) + RTA_LENGTH(wire_size(to)) * (from ? 2 : 1)),
        .nlmsg_type = RTM_GETROUTE,
        .nlmsg_flags = NLM_F_REQUEST,
    };
    uint8_t message[MESSAGE_BYTES];
    struct writer w = writer_of(message, sizeof message);

    writer_bytes(&w, &header, sizeof header);
    writer_bytes(&w, &question, sizeof question);
    write_address(&w, RTA_DST, to);
    if (from)
        write_address(&w, RTA_SRC, from);
    return send(fd, message, w.len, 0) > 0;
}

static bool take_copy(struct reader *r, void *out, size_t size)
{
    const uint8_t *bytes;

    if (!reader_take(r, size, &bytes))
        return false;
    memcpy(out, bytes, size);
    return true;
}

static bool find_attribute(struct reader r, unsigned type, struct reader *value)
{
    struct rtattr attribute;

    while (take_copy(&r, &attribute, sizeof attribute) && attribute.rta_len >= sizeof attribute &&
           reader_part(&r, RTA_ALIGN(attribute.rta_len) - sizeof attribute, value))
        if ((attribute.rta_type & NLA_TYPE_MASK) == (int)type)
            return true;
    return false;
}

bool kernel_route_find(int fd, const struct ip *from, const struct ip *to, struct kernel_route *out)
{
    uint8_t message[MESSAGE_BYTES];
    ssize_t len = ask(fd, from, to) ? recv(fd, message, sizeof message, 0) : -1;
    struct reader r = reader_of(message, (size_t)MAX(len, 0));
    struct nlmsghdr header;
    struct rtmsg answer;
    struct reader value;

    *out = (struct kernel_route){ ROUTE_NONE };
    if (!take_copy(&r, &header, sizeof header))
        return false;
    if (header.nlmsg_type != RTM_NEWROUTE || !take_copy(&r, &answer, sizeof answer))
        return true;
    out->kind = ROUTE_SPECIAL;
    if (answer.rtm_type == RTN_LOCAL)
        out->kind = ROUTE_LOCAL;
    else if (answer.rtm_type == RTN_UNICAST && !find_attribute(r, RTA_ENCAP, &value))
        out->kind = ROUTE_PLAIN;
    if (find_attribute(r, RTA_OIF, &value))
        take_copy(&value, &out->interface, sizeof out->interface);
    if (find_attribute(r, RTA_METRICS, &value) && find_attribute(value, RTAX_MTU, &value))
        take_copy(&value, &out->mtu, sizeof out->mtu);
    return true;
}

int kernel_route_watch(void)
{
    const struct sockaddr_nl groups = {
        .nl_family = AF_NETLINK,
        .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV4_RULE |
                     RTMGRP_IPV6_IFADDR | RTMGRP_IPV6_ROUTE | 1u << (RTNLGRP_IPV6_RULE - 1),
    };
    int fd = kernel_route_open();

    if (fd >= 0 && bind(fd, (const struct sockaddr *)&groups, sizeof groups) != 0)
        fd_close(&fd);
    return fd;
}

bool kernel_route_changed(int fd)
{
    int notices = 0;

    /* ENOBUFS says that notices were lost, which is a notice too. */
    while (notices < NOTICES_MAX && (recv(fd, NULL, 0, MSG_TRUNC) >= 0 || errno == ENOBUFS))
        notices++;
    return notices > 0;
}
