#include "transports/namespace/twin.h"

#include "base/file.h"
#include "io/netlink.h"
#include "io/netlink_message.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_BYTES = 4096,
    NESTED_BYTES = 256,
    DUMP_BYTES = 32768,
    CHANGES_MAX = 64,
    /* So that no datagram is cut into fragments. */
    LOOPBACK_MTU = 65600,
    VETH_MTU = 65535,
    CREATE = NLM_F_CREATE | NLM_F_EXCL,
};

/* Sets errno on failure. */
static bool order(const struct twin *twin, uint16_t type, unsigned flags, const struct writer *w)
{
    struct {
        struct nlmsghdr header;
        int error;
    } answer;

    if (!netlink_send(twin->inside, type, NLM_F_ACK | flags, w->data, w->len) ||
        recv(twin->inside, &answer, sizeof answer, 0) < 0)
        return false;
    errno = -answer.error;
    return answer.error == 0;
}

static void write_number(struct writer *w, uint16_t type, uint32_t value)
{
    netlink_write_attribute(w, type, &value, sizeof value);
}

static void write_name(struct writer *w, uint16_t type, const char *name)
{
    netlink_write_attribute(w, type, name, strlen(name) + 1);
}

static void copy_attribute(struct writer *w, struct reader from, uint16_t type)
{
    struct reader value;

    if (netlink_find_attribute(from, type, &value))
        netlink_write_attribute(w, type, value.data, value.len);
}

static bool bar_unmarked(const struct twin *twin, int index)
{
    const struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_MARK)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, twin->mark, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, TC_ACT_OK),
        BPF_STMT(BPF_RET | BPF_K, TC_ACT_SHOT),
    };
    const struct tcmsg queue = { .tcm_ifindex = index,
                                 .tcm_handle = TC_H_MAKE(TC_H_INGRESS, 0),
                                 .tcm_parent = TC_H_INGRESS };
    const struct tcmsg filter = { .tcm_ifindex = index,
                                  .tcm_parent = queue.tcm_handle,
                                  .tcm_info = TC_H_MAKE(1u << 16, htons(ETH_P_ALL)) };
    uint8_t buffers[2][NESTED_BYTES];
    struct writer w = writer_of(buffers[0], NESTED_BYTES);
    struct writer options = writer_of(buffers[1], NESTED_BYTES);

    writer_bytes(&w, &queue, sizeof queue);
    write_name(&w, TCA_KIND, "ingress");
    if (!order(twin, RTM_NEWQDISC, CREATE, &w))
        return false;
    netlink_write_attribute(&options, TCA_BPF_OPS_LEN, &(uint16_t){ ARRAY_LEN(program) },
                            sizeof(uint16_t));
    netlink_write_attribute(&options, TCA_BPF_OPS, program, sizeof program);
    write_number(&options, TCA_BPF_FLAGS, TCA_BPF_FLAG_ACT_DIRECT);
    w = writer_of(buffers[0], NESTED_BYTES);
    writer_bytes(&w, &filter, sizeof filter);
    write_name(&w, TCA_KIND, "bpf");
    netlink_write_nested(&w, TCA_OPTIONS, &options);
    return order(twin, RTM_NEWTFILTER, CREATE, &w);
}

static bool set_link(const struct twin *twin, int index, unsigned flags)
{
    bool is_loopback = index == LOOPBACK_INDEX;
    const struct ifinfomsg link = { .ifi_index = index,
                                    .ifi_flags = flags | (is_loopback ? 0 : IFF_NOARP),
                                    .ifi_change = IFF_UP | IFF_NOARP | IFF_MULTICAST };
    uint8_t buffer[NESTED_BYTES];
    struct writer w = writer_of(buffer, sizeof buffer);

    writer_bytes(&w, &link, sizeof link);
    write_number(&w, IFLA_MTU, is_loopback ? LOOPBACK_MTU : VETH_MTU);
    /* Or what UDP_SEGMENT sends would reach the wire in one piece. */
    write_number(&w, IFLA_GSO_MAX_SEGS, 1);
    return order(twin, RTM_SETLINK, 0, &w);
}

static bool add_veth(const struct twin *twin, int index, struct reader attributes)
{
    uint8_t buffers[4][NESTED_BYTES];
    struct writer w = writer_of(buffers[0], NESTED_BYTES);
    struct writer info = writer_of(buffers[1], NESTED_BYTES);
    struct writer data = writer_of(buffers[2], NESTED_BYTES);
    struct writer peer = writer_of(buffers[3], NESTED_BYTES);
    int far_index = FAR_END_INDEX_BASE | index;
    char far_name[IF_NAMESIZE];
    struct reader mac;

    snprintf(far_name, sizeof far_name, "midlane%x", (unsigned)index);
    writer_bytes(&peer, &(struct ifinfomsg){ .ifi_index = far_index }, sizeof(struct ifinfomsg));
    write_name(&peer, IFLA_IFNAME, far_name);
    netlink_write_attribute(&data, VETH_INFO_PEER, peer.data, peer.len);
    write_name(&info, IFLA_INFO_KIND, "veth");
    netlink_write_nested(&info, IFLA_INFO_DATA, &data);
    writer_bytes(&w, &(struct ifinfomsg){ .ifi_index = index }, sizeof(struct ifinfomsg));
    copy_attribute(&w, attributes, IFLA_IFNAME);
    /* Games read it through any socket, as the machine's identity. */
    if (netlink_find_attribute(attributes, IFLA_ADDRESS, &mac) && mac.len == ETH_ALEN &&
        !(mac.data[0] & 1) && memcmp(mac.data, (uint8_t[ETH_ALEN]){ 0 }, ETH_ALEN) != 0)
        copy_attribute(&w, attributes, IFLA_ADDRESS);
    netlink_write_nested(&w, IFLA_LINKINFO, &info);
    if (!order(twin, RTM_NEWLINK, CREATE, &w))
        return errno == EEXIST;
    return bar_unmarked(twin, index) && bar_unmarked(twin, far_index) &&
           set_link(twin, far_index, IFF_UP);
}

static bool copy_link(const struct twin *twin, uint16_t type, struct reader r, struct writer *w)
{
    struct ifinfomsg link;

    /* A bridge speaks of its ports in a family of its own. */
    if (!netlink_take(&r, &link, sizeof link) || link.ifi_family != AF_UNSPEC)
        return true;
    if (type == RTM_DELLINK) {
        writer_bytes(w, &(struct ifinfomsg){ .ifi_index = link.ifi_index }, sizeof link);
        return order(twin, type, 0, w) || errno == ENODEV;
    }
    return (link.ifi_index == LOOPBACK_INDEX || add_veth(twin, link.ifi_index, r)) &&
           set_link(twin, link.ifi_index, link.ifi_flags);
}

static void copy_address(const struct twin *twin, uint16_t type, struct reader r, struct writer *w)
{
    static const uint16_t kept[] = { IFA_LOCAL, IFA_ADDRESS, IFA_BROADCAST, IFA_LABEL };
    struct ifaddrmsg address;

    if (!netlink_take(&r, &address, sizeof address))
        return;
    address.ifa_flags = address.ifa_family == AF_INET6 ? IFA_F_NODAD : 0;
    writer_bytes(w, &address, sizeof address);
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        copy_attribute(w, r, kept[i]);
    order(twin, type, type == RTM_NEWADDR ? CREATE : 0, w);
}

static void copy_route(const struct twin *twin, const struct nlmsghdr *header, struct reader r,
                       struct writer *w)
{
    static const uint16_t kept[] = { RTA_DST,     RTA_SRC,   RTA_OIF, RTA_GATEWAY,  RTA_PRIORITY,
                                     RTA_PREFSRC, RTA_TABLE, RTA_VIA, RTA_MULTIPATH };
    unsigned flags = NLM_F_CREATE | (header->nlmsg_flags & (NLM_F_REPLACE | NLM_F_APPEND));
    struct rtmsg route;

    /* The twin's kernel makes its own from the addresses. */
    if (!netlink_take(&r, &route, sizeof route) || route.rtm_protocol == RTPROT_KERNEL ||
        (route.rtm_flags & RTM_F_CLONED))
        return;
    route.rtm_flags &= RTNH_F_ONLINK;
    writer_bytes(w, &route, sizeof route);
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        copy_attribute(w, r, kept[i]);
    order(twin, header->nlmsg_type, header->nlmsg_type == RTM_NEWROUTE ? flags : 0, w);
}

/* Only a link must succeed: the rest is often there already, or of a kind that UDP does not use. */
static bool copy_message(const struct twin *twin, const struct nlmsghdr *header, struct reader body)
{
    uint8_t buffer[MESSAGE_BYTES];
    struct writer w = writer_of(buffer, sizeof buffer);
    uint16_t type = header->nlmsg_type;

    if (type == RTM_NEWLINK || type == RTM_DELLINK)
        return copy_link(twin, type, body, &w);
    if (type == RTM_NEWADDR || type == RTM_DELADDR) {
        copy_address(twin, type, body, &w);
    } else if (type == RTM_NEWROUTE || type == RTM_DELROUTE) {
        copy_route(twin, header, body, &w);
    } else if (type == RTM_NEWRULE || type == RTM_DELRULE) {
        writer_bytes(&w, body.data, body.len);
        order(twin, type, type == RTM_NEWRULE ? CREATE : 0, &w);
    }
    return true;
}

/* Until the socket has no more, or `most` reads. */
static bool copy_from(const struct twin *twin, int fd, size_t most)
{
    uint8_t part[DUMP_BYTES];

    for (size_t i = 0; i < most; i++) {
        ssize_t len = recv(fd, part, sizeof part, 0);
        struct reader r = reader_of(part, (size_t)MAX(len, 0));
        struct nlmsghdr header;
        struct reader body;

        if (len < 0)
            return errno == EAGAIN;
        while (netlink_next_message(&r, &header, &body))
            if (!copy_message(twin, &header, body))
                return false;
    }
    return true;
}

static bool copy_all(const struct twin *twin)
{
    /* Routes twice, since one through a gateway needs the route to the gateway. */
    static const uint16_t dumps[] = { RTM_GETLINK, RTM_GETADDR, RTM_GETROUTE, RTM_GETROUTE,
                                      RTM_GETRULE };
    const struct ifinfomsg all = { 0 };
    int fd = netlink_route_open();
    bool ok = fd >= 0;

    for (size_t i = 0; ok && i < ARRAY_LEN(dumps); i++)
        ok = netlink_send(fd, dumps[i], NLM_F_DUMP, &all, sizeof all) &&
             copy_from(twin, fd, SIZE_MAX);
    fd_close(&fd);
    return ok;
}

bool twin_open(struct twin *twin, int inside, uint32_t mark, struct error *err)
{
    *twin = (struct twin){ inside, inside < 0 ? -1 : netlink_route_watch(), mark };
    return (twin->changes >= 0 && bar_unmarked(twin, LOOPBACK_INDEX) && copy_all(twin)) ||
           error_errno(err, "cannot copy this machine's interfaces into a network namespace");
}

bool twin_follow(const struct twin *twin)
{
    /* ENOBUFS says that notices were lost. */
    return copy_from(twin, twin->changes, CHANGES_MAX) || (errno == ENOBUFS && copy_all(twin));
}

void twin_close(struct twin *twin)
{
    fd_close(&twin->inside);
    fd_close(&twin->changes);
}
