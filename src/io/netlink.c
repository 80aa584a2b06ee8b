#include "io/netlink.h"

#include "base/file.h"
#include "io/netlink_message.h"

#include <errno.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/rtnetlink.h>

enum { MESSAGE_BYTES = 2048, DUMP_BYTES = 8192, TUPLE_BYTES = 128, NOTICES_MAX = 4096 };
enum { GET_FLOW = NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET };

int netlink_route_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
}

static size_t wire_size(const struct ip *ip)
{
    return ip_is_v4(ip) ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static void write_address(struct writer *w, uint16_t type, const struct ip *ip)
{
    netlink_write_attribute(w, type, ip->bytes + sizeof ip->bytes - wire_size(ip), wire_size(ip));
}

/* Returns the answer, which the kernel gives at once and which replaces the question in `w`. */
static struct reader ask(int fd, uint16_t type, const struct writer *w)
{
    ssize_t len = netlink_send(fd, type, 0, w->data, w->len) ? recv(fd, w->data, w->size, 0) : -1;

    return reader_of(w->data, (size_t)MAX(len, 0));
}

static void write_route_question(struct writer *w, const struct ip *from, const struct ip *to)
{
    uint8_t bits = (uint8_t)(wire_size(to) * 8);
    const struct rtmsg question = { .rtm_family = ip_is_v4(to) ? AF_INET : AF_INET6,
                                    .rtm_dst_len = bits,
                                    .rtm_src_len = from ? bits : 0 };

    writer_bytes(w, &question, sizeof question);
    write_address(w, RTA_DST, to);
    if (from)
        write_address(w, RTA_SRC, from);
}

bool netlink_route_find(int fd, const struct ip *from, const struct ip *to,
                        struct netlink_route *out)
{
    uint8_t message[MESSAGE_BYTES];
    struct writer w = writer_of(message, sizeof message);
    struct reader r;
    struct nlmsghdr header;
    struct rtmsg answer;
    struct reader value;

    write_route_question(&w, from, to);
    r = ask(fd, RTM_GETROUTE, &w);
    *out = (struct netlink_route){ ROUTE_NONE };
    if (!netlink_take(&r, &header, sizeof header))
        return false;
    if (header.nlmsg_type != RTM_NEWROUTE || !netlink_take(&r, &answer, sizeof answer))
        return true;
    out->kind = ROUTE_SPECIAL;
    if (answer.rtm_type == RTN_LOCAL)
        out->kind = ROUTE_LOCAL;
    else if (answer.rtm_type == RTN_UNICAST && !netlink_find_attribute(r, RTA_ENCAP, &value))
        out->kind = ROUTE_PLAIN;
    if (netlink_find_attribute(r, RTA_OIF, &value))
        netlink_take(&value, &out->interface, sizeof out->interface);
    if (netlink_find_attribute(r, RTA_METRICS, &value) &&
        netlink_find_attribute(value, RTAX_MTU, &value))
        netlink_take(&value, &out->mtu, sizeof out->mtu);
    return true;
}

static void read_neighbour(struct reader r, neighbour_visit *visit, void *arg)
{
    struct ip ip = ip_from_v4(0);
    struct ndmsg entry;
    struct reader value;

    if (!netlink_take(&r, &entry, sizeof entry) ||
        !(entry.ndm_state & (NUD_INCOMPLETE | NUD_FAILED)) ||
        !netlink_find_attribute(r, NDA_DST, &value))
        return;
    if (entry.ndm_family == AF_INET6)
        ip = (struct ip){ 0 };
    if (netlink_take(&value, ip.bytes + sizeof ip.bytes - wire_size(&ip), wire_size(&ip)))
        visit(arg, &ip, entry.ndm_state & NUD_FAILED);
}

void netlink_unresolved_neighbours(neighbour_visit *visit, void *arg)
{
    const struct ndmsg all = { 0 };
    uint8_t part[DUMP_BYTES];
    int fd = netlink_route_open();
    bool asked = netlink_send(fd, RTM_GETNEIGH, NLM_F_DUMP, &all, sizeof all);

    for (ssize_t len; asked && (len = recv(fd, part, sizeof part, 0)) > 0;) {
        struct reader r = reader_of(part, (size_t)len);
        struct nlmsghdr header;
        struct reader body;

        while (netlink_next_message(&r, &header, &body) && header.nlmsg_type == RTM_NEWNEIGH)
            read_neighbour(body, visit, arg);
    }
    fd_close(&fd);
}

int netlink_nat_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER);
}

static void write_flow_question(struct writer *w, const struct addr *from, const struct addr *to)
{
    bool v4 = ip_is_v4(&to->ip);
    const struct nfgenmsg question = { .nfgen_family = v4 ? AF_INET : AF_INET6 };
    uint8_t buffers[3][TUPLE_BYTES];
    struct writer ips = writer_of(buffers[0], TUPLE_BYTES);
    struct writer ports = writer_of(buffers[1], TUPLE_BYTES);
    struct writer tuple = writer_of(buffers[2], TUPLE_BYTES);

    write_address(&ips, v4 ? CTA_IP_V4_SRC : CTA_IP_V6_SRC, &from->ip);
    write_address(&ips, v4 ? CTA_IP_V4_DST : CTA_IP_V6_DST, &to->ip);
    netlink_write_attribute(&ports, CTA_PROTO_NUM, &(uint8_t){ IPPROTO_UDP }, sizeof(uint8_t));
    netlink_write_attribute(&ports, CTA_PROTO_SRC_PORT, &(uint16_t){ htons(from->port) },
                            sizeof(uint16_t));
    netlink_write_attribute(&ports, CTA_PROTO_DST_PORT, &(uint16_t){ htons(to->port) },
                            sizeof(uint16_t));
    netlink_write_nested(&tuple, CTA_TUPLE_IP, &ips);
    netlink_write_nested(&tuple, CTA_TUPLE_PROTO, &ports);
    writer_bytes(w, &question, sizeof question);
    /* Despite its name, this finds a flow by its reply direction too. */
    netlink_write_nested(w, CTA_TUPLE_ORIG, &tuple);
}

bool netlink_nat_translates(int *fd, const struct addr *ours, const struct addr *theirs)
{
    uint8_t message[MESSAGE_BYTES];
    struct writer w = writer_of(message, sizeof message);
    struct nlmsghdr header;
    struct nfgenmsg answer;
    struct reader value;
    struct reader r;
    uint32_t status;
    int error;

    if (*fd < 0)
        return false;
    write_flow_question(&w, ours, theirs);
    r = ask(*fd, GET_FLOW, &w);
    if (!netlink_take(&r, &header, sizeof header))
        return false;
    if (header.nlmsg_type != NLMSG_ERROR)
        return netlink_take(&r, &answer, sizeof answer) &&
               netlink_find_attribute(r, CTA_STATUS, &value) && reader_be32(&value, &status) &&
               (status & IPS_NAT_MASK);
    /* It lacks the module, and would run modprobe for each further question. */
    if (netlink_take(&r, &error, sizeof error) && error == -EINVAL)
        fd_close(fd);
    return false;
}

static bool read_destination(struct reader tuple, struct addr *out)
{
    struct reader ips;
    struct reader ports;
    struct reader value;
    uint8_t protocol;

    *out = (struct addr){ ip_from_v4(0) };
    if (!netlink_find_attribute(tuple, CTA_TUPLE_IP, &ips) ||
        !netlink_find_attribute(tuple, CTA_TUPLE_PROTO, &ports) ||
        !netlink_find_attribute(ports, CTA_PROTO_NUM, &value) || !reader_u8(&value, &protocol) ||
        protocol != IPPROTO_UDP || !netlink_find_attribute(ports, CTA_PROTO_DST_PORT, &value) ||
        !reader_be16(&value, &out->port))
        return false;
    if (netlink_find_attribute(ips, CTA_IP_V6_DST, &value))
        return netlink_take(&value, &out->ip, sizeof out->ip);
    return netlink_find_attribute(ips, CTA_IP_V4_DST, &value) &&
           netlink_take(&value, out->ip.bytes + IPV4_PREFIX_BITS / 8, sizeof(struct in_addr));
}

/* A new destination diverts a flow's requests, and a new source its replies. */
static void read_diversion(struct reader r, uint32_t translation, address_visit *visit, void *arg)
{
    struct nfgenmsg flow;
    struct reader value;
    struct addr addr;
    uint32_t status;

    if (netlink_take(&r, &flow, sizeof flow) && netlink_find_attribute(r, CTA_STATUS, &value) &&
        reader_be32(&value, &status) && (status & translation) &&
        netlink_find_attribute(r, translation == IPS_DST_NAT ? CTA_TUPLE_ORIG : CTA_TUPLE_REPLY,
                               &value) &&
        read_destination(value, &addr))
        visit(arg, &addr);
}

static bool dump_diversions(int fd, uint32_t translation, address_visit *visit, void *arg)
{
    const struct {
        struct nfgenmsg all;
        struct nlattr only;
        uint32_t status;
    } question = { .only = { sizeof question.only + sizeof question.status, CTA_STATUS },
                   .status = htonl(translation) };
    uint8_t part[DUMP_BYTES];
    bool asked = netlink_send(fd, GET_FLOW, NLM_F_DUMP, &question, sizeof question);

    for (ssize_t len; asked && (len = recv(fd, part, sizeof part, 0)) > 0;) {
        struct reader r = reader_of(part, (size_t)len);
        struct nlmsghdr header;
        struct reader body;

        while (netlink_next_message(&r, &header, &body)) {
            if (header.nlmsg_type < NLMSG_MIN_TYPE)
                return header.nlmsg_type == NLMSG_DONE;
            read_diversion(body, translation, visit, arg);
        }
    }
    return false;
}

bool netlink_nat_diversions(address_visit *visit, void *arg)
{
    int fd = netlink_nat_open();
    bool complete = fd >= 0 && dump_diversions(fd, IPS_DST_NAT, visit, arg) &&
                    dump_diversions(fd, IPS_SRC_NAT, visit, arg);

    fd_close(&fd);
    return complete;
}

int netlink_route_watch(void)
{
    const struct sockaddr_nl groups = {
        .nl_family = AF_NETLINK,
        .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV4_RULE |
                     RTMGRP_IPV6_IFADDR | RTMGRP_IPV6_ROUTE | 1u << (RTNLGRP_IPV6_RULE - 1),
    };
    int fd = netlink_route_open();

    if (fd >= 0 && bind(fd, (const struct sockaddr *)&groups, sizeof groups) != 0)
        fd_close(&fd);
    return fd;
}

bool netlink_route_changed(int fd)
{
    int notices = 0;

    /* ENOBUFS says that notices were lost, which is a notice too. */
    while (notices < NOTICES_MAX && (recv(fd, NULL, 0, MSG_TRUNC) >= 0 || errno == ENOBUFS))
        notices++;
    return notices > 0;
}
