#include "io/marks.h"

#include "io/udp.h"

#include <string.h>

/* An IPv6 socket may get IPv4 datagrams too. */
bool marks_ask_tos(int fd, int family)
{
    return udp_set_option(fd, IPPROTO_IP, IP_RECVTOS, 1) &&
           (family == AF_INET || udp_set_option(fd, IPPROTO_IPV6, IPV6_RECVTCLASS, 1));
}

/* The mark that this item holds, or NULL. */
static uint8_t *mark_in(const struct cmsghdr *item, struct marks *marks)
{
    int type = item->cmsg_type;

    if (item->cmsg_level == IPPROTO_IP)
        return type == IP_TOS ? &marks->tos : type == IP_TTL ? &marks->ttl : NULL;
    if (item->cmsg_level == IPPROTO_IPV6)
        return type == IPV6_TCLASS ? &marks->tos : type == IPV6_HOPLIMIT ? &marks->ttl : NULL;
    return NULL;
}

/* The first item for NULL. Unlike CMSG_NXTHDR, it checks the length of the one that it returns. */
static struct cmsghdr *item_after(const struct msghdr *message, const struct cmsghdr *item)
{
    uint8_t *start = message->msg_control;
    size_t at = item ? (size_t)((const uint8_t *)item - start) + CMSG_ALIGN(item->cmsg_len) : 0;
    struct cmsghdr *next;

    if (at + sizeof *next > message->msg_controllen)
        return NULL;
    next = (void *)(start + at);
    return next->cmsg_len >= sizeof *next && next->cmsg_len <= message->msg_controllen - at ? next
                                                                                            : NULL;
}

/* IPv4's TOS is a byte, or an int from a sender; the others are ints, and -1 is the default. */
void marks_read(const struct msghdr *message, struct marks *marks)
{
    for (struct cmsghdr *item = NULL; (item = item_after(message, item));) {
        uint8_t *mark = mark_in(item, marks);
        int value = -1;

        if (item->cmsg_len == CMSG_LEN(1))
            value = *CMSG_DATA(item);
        else if (item->cmsg_len == CMSG_LEN(sizeof value))
            memcpy(&value, CMSG_DATA(item), sizeof value);
        if (mark && value >= 0)
            *mark = (uint8_t)value;
    }
}

void marks_overwrite(struct msghdr *message, struct marks marks)
{
    for (struct cmsghdr *item = NULL; (item = item_after(message, item));) {
        const uint8_t *mark = mark_in(item, &marks);

        if (mark && item->cmsg_len == CMSG_LEN(1))
            *CMSG_DATA(item) = *mark;
        else if (mark && item->cmsg_len == CMSG_LEN(sizeof(int)))
            memcpy(CMSG_DATA(item), &(int){ *mark }, sizeof(int));
    }
}

void marks_add_tos(struct msghdr *message, int family, uint8_t tos)
{
    udp_add_control(message, family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6,
                    family == AF_INET ? IP_TOS : IPV6_TCLASS, &(int){ tos }, sizeof(int));
}

void marks_add_ttl(struct msghdr *message, int family, uint8_t ttl)
{
    udp_add_control(message, family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6,
                    family == AF_INET ? IP_TTL : IPV6_HOPLIMIT, &(int){ ttl }, sizeof(int));
}
