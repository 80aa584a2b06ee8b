#include "transports/held/marking.h"

#include <string.h>

static struct msghdr control_of(const struct handover *header)
{
    return (struct msghdr){ .msg_control = (void *)header->control,
                            .msg_controllen = header->control_len };
}

static uint8_t socket_mark(int fd, int level, int option)
{
    int value = 0;
    socklen_t len = sizeof value;

    (void)getsockopt(fd, level, option, &value, &len);
    return (uint8_t)value;
}

/* A later setsockopt() has to borrow the socket, and that request queues behind this datagram. */
struct marks marking_of_sent(int fd, const struct handover *header, const struct ip *to)
{
    struct msghdr message = control_of(header);
    bool multicast = ip_is_multicast(to);
    struct marks marks;

    if (ip_is_v4(to)) {
        marks.tos = socket_mark(fd, IPPROTO_IP, IP_TOS);
        marks.ttl = socket_mark(fd, IPPROTO_IP, multicast ? IP_MULTICAST_TTL : IP_TTL);
    } else {
        marks.tos = socket_mark(fd, IPPROTO_IPV6, IPV6_TCLASS);
        marks.ttl =
            socket_mark(fd, IPPROTO_IPV6, multicast ? IPV6_MULTICAST_HOPS : IPV6_UNICAST_HOPS);
    }
    marks_read(&message, &marks);
    return marks;
}

struct marks marking_of_received(const struct handover *header)
{
    struct msghdr message = control_of(header);
    struct marks marks = { 0 };

    marks_read(&message, &marks);
    return marks;
}

/* Of two items for one mark, the kernel obeys the later. */
void marking_impose(struct msghdr *message, struct marked_control *room, struct marks marks)
{
    struct addr to = addr_from_socket(message->msg_name);

    *room = (struct marked_control){ 0 };
    memcpy(room->bytes, message->msg_control, message->msg_controllen);
    message->msg_control = room->bytes;
    message->msg_controllen = CMSG_ALIGN(message->msg_controllen);
    marks_add_tos(message, addr_family(&to), marks.tos);
    if (marks.ttl)
        marks_add_ttl(message, addr_family(&to), marks.ttl);
}

void marking_report(struct handover *header, struct marks marks)
{
    struct msghdr message = control_of(header);

    marks_overwrite(&message, marks);
}
