/* A worker's buffers for reading. What was read is valid until the next read. */
#pragma once

#include "io/marks.h"
#include "io/udp.h"

enum {
    INBOX_SLOTS = 64,
    /* Beyond the largest datagram, and not a power of two, so that slots do not share cache sets.
     */
    INBOX_SLOT_BYTES = 65536 + 192,
};

struct inbox {
    struct mmsghdr messages[INBOX_SLOTS];
    struct iovec vectors[INBOX_SLOTS];
    union socket_addr senders[INBOX_SLOTS];
    _Alignas(struct cmsghdr) uint8_t controls[INBOX_SLOTS][CMSG_SPACE(sizeof(struct in_pktinfo)) +
                                                           CMSG_SPACE(sizeof(struct in6_pktinfo)) +
                                                           UDP_STAMP_BYTES + MARKS_CONTROL_BYTES];
    /* The same buffers, for connected sockets, whose sender is known. */
    struct mmsghdr bare[INBOX_SLOTS];
    int filled;
    bool stamped;      /* Its sockets say when each datagram arrived. */
    bool is_broadcast; /* Or multicast: the datagram that inbox_peer() last looked at. */
    size_t lengths[INBOX_SLOTS];
    struct marks marks[INBOX_SLOTS]; /* Those that the socket was asked to report. */
    uint8_t slots[INBOX_SLOTS][INBOX_SLOT_BYTES];
};

void inbox_init(struct inbox *inbox);

/* Both return how many datagrams they read, or -1 with errno set. */
int inbox_read(struct inbox *inbox, const struct udp_socket *socket);
int inbox_read_connected(struct inbox *inbox, int fd, unsigned most);

/* After inbox_read(): who sent the datagram in this slot, and to which address. */
struct peer inbox_peer(struct inbox *inbox, const struct udp_socket *socket, int slot);
/* When the datagram in this slot arrived, as udp_stamp() gives it. */
uint64_t inbox_stamp(struct inbox *inbox, int slot);
