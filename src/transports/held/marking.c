#include "transports/held/marking.h"

#include "io/udp.h"

#include <string.h>

static struct msghdr control_of(const struct handover *header)
{
    return (struct msghdr){ .msg_control = (void *)header->control,
                            .msg_controllen = header->control_len };
}

/* A later setsockopt() has to borrow the socket, and that request queues behind this datagram. */
struct marks marking_of_sent(int fd, const struct handover *header, const struct ip *to)
{
    struct msghdr message = control_of(header);
    bool multicast = ip_is_multicast(to);
    struct marks marks;

    if (ip_is_v4(to)) {
        marks.tos = (uint8_t)udp_get_option(fd, IPPROTO_IP, IP_TOS);
        marks.ttl = (uint8_t)udp_get_option(fd, IPPROTO_IP, multicast ? IP_MULTICAST_TTL : IP_TTL);
    } else {
        marks.tos = (uint8_t)udp_get_option(fd, IPPROTO_IPV6, IPV6_TCLASS);
        marks.ttl = (uint8_t)udp_get_option(fd, IPPROTO_IPV6,
                                            multicast ? IPV6_MULTICAST_HOPS : IPV6_UNICAST_HOPS);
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
