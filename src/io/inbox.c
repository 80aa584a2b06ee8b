#include "io/inbox.h"

#include <string.h>

void inbox_init(struct inbox *inbox)
{
    for (int slot = 0; slot < INBOX_SLOTS; slot++) {
        inbox->vectors[slot] = (struct iovec){ inbox->slots[slot], INBOX_SLOT_BYTES };
        inbox->bare[slot].msg_hdr =
            (struct msghdr){ .msg_iov = &inbox->vectors[slot],
                             .msg_iovlen = 1,
                             .msg_control = inbox->controls[slot],
                             .msg_controllen = sizeof inbox->controls[slot] };
        inbox->messages[slot] = inbox->bare[slot];
        inbox->messages[slot].msg_hdr.msg_name = &inbox->senders[slot];
        inbox->messages[slot].msg_hdr.msg_namelen = sizeof inbox->senders[slot];
    }
}

static void take(struct inbox *inbox, int slot, const struct msghdr *message, size_t len)
{
    inbox->lengths[slot] = len;
    inbox->marks[slot] = (struct marks){ 0 };
    marks_read(message, &inbox->marks[slot]);
}

static int read_messages(struct inbox *inbox, int fd, unsigned most)
{
    int count;

    /* The kernel overwrote these lengths in the slots that the last read filled. */
    for (int slot = 0; slot < inbox->filled; slot++) {
        inbox->messages[slot].msg_hdr.msg_namelen = sizeof inbox->senders[slot];
        inbox->messages[slot].msg_hdr.msg_controllen = sizeof inbox->controls[slot];
    }
    count = recvmmsg(fd, inbox->messages, most, MSG_DONTWAIT, NULL);
    inbox->filled = count;
    for (int slot = 0; slot < count; slot++)
        take(inbox, slot, &inbox->messages[slot].msg_hdr, inbox->messages[slot].msg_len);
    return count;
}

int inbox_read(struct inbox *inbox, const struct udp_socket *socket)
{
    return read_messages(inbox, socket->fd, INBOX_SLOTS);
}

uint64_t inbox_stamp(struct inbox *inbox, int slot)
{
    return inbox->stamped ? udp_stamp(&inbox->messages[slot].msg_hdr) : 0;
}

int inbox_read_connected(struct inbox *inbox, int fd, unsigned most)
{
    struct mmsghdr *bare = inbox->bare;
    int count;

    if (inbox->stamped)
        return read_messages(inbox, fd, most);
    if (most == 1) {
        ssize_t len = recvmsg(fd, &bare->msg_hdr, MSG_DONTWAIT);

        bare->msg_len = (unsigned)len;
        count = len < 0 ? -1 : 1;
    } else {
        count = recvmmsg(fd, bare, most, MSG_DONTWAIT, NULL);
    }
    for (int slot = 0; slot < count; slot++) {
        take(inbox, slot, &bare[slot].msg_hdr, bare[slot].msg_len);
        bare[slot].msg_hdr.msg_controllen = sizeof inbox->controls[slot];
    }
    return count;
}

/* A broadcast or multicast destination is no address to reply from. Returns whether it is one. */
static bool read_destination(struct msghdr *message, struct peer *peer)
{
    bool is_broadcast = false;

    for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c; c = CMSG_NXTHDR(message, c)) {
        if (c->cmsg_level == IPPROTO_IP && c->cmsg_type == IP_PKTINFO) {
            struct in_pktinfo info;

            memcpy(&info, CMSG_DATA(c), sizeof info);
            peer->local.ip = ip_from_v4(ntohl(info.ipi_spec_dst.s_addr));
            is_broadcast = info.ipi_spec_dst.s_addr != INADDR_ANY &&
                           info.ipi_addr.s_addr != info.ipi_spec_dst.s_addr;
        } else if (c->cmsg_level == IPPROTO_IPV6 && c->cmsg_type == IPV6_PKTINFO &&
                   !ip_is_v4(&peer->addr.ip)) {
            struct in6_pktinfo info;

            memcpy(&info, CMSG_DATA(c), sizeof info);
            is_broadcast = IN6_IS_ADDR_MULTICAST(&info.ipi6_addr);
            if (!is_broadcast)
                memcpy(peer->local.ip.bytes, &info.ipi6_addr, sizeof info.ipi6_addr);
            if (IN6_IS_ADDR_LINKLOCAL(&info.ipi6_addr))
                peer->interface = info.ipi6_ifindex;
        }
    }
    return is_broadcast;
}

struct peer inbox_peer(struct inbox *inbox, const struct udp_socket *socket, int slot)
{
    const union socket_addr *sender = &inbox->senders[slot];
    struct peer peer = { .addr = addr_from_socket(&sender->any),
                         .local = socket->bound,
                         .interface = socket->family == AF_INET6 ? sender->v6.sin6_scope_id : 0 };

    inbox->is_broadcast =
        ip_is_any(&socket->bound.ip) && read_destination(&inbox->messages[slot].msg_hdr, &peer);
    return peer;
}
