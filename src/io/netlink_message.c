#include "io/netlink_message.h"

#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/uio.h>

void netlink_write_attribute(struct writer *w, uint16_t type, const void *value, size_t len)
{
    static const uint8_t padding[RTA_ALIGNTO];
    const struct rtattr attribute = { (uint16_t)RTA_LENGTH(len), type };

    writer_bytes(w, &attribute, sizeof attribute);
    writer_bytes(w, value, len);
    writer_bytes(w, padding, RTA_ALIGN(len) - len);
}

void netlink_write_nested(struct writer *w, uint16_t type, const struct writer *inner)
{
    netlink_write_attribute(w, type | NLA_F_NESTED, inner->data, inner->len);
}

bool netlink_send(int fd, uint16_t type, unsigned flags, const void *body, size_t len)
{
    struct nlmsghdr header = { (uint32_t)NLMSG_LENGTH(len), type,
                               (uint16_t)(NLM_F_REQUEST | flags) };
    const struct iovec parts[] = { { &header, sizeof header }, { (void *)body, len } };

    return writev(fd, parts, ARRAY_LEN(parts)) > 0;
}

bool netlink_take(struct reader *r, void *out, size_t size)
{
    const uint8_t *bytes;

    if (!reader_take(r, size, &bytes))
        return false;
    memcpy(out, bytes, size);
    return true;
}

bool netlink_next_message(struct reader *r, struct nlmsghdr *header, struct reader *body)
{
    return netlink_take(r, header, sizeof *header) && header->nlmsg_len >= sizeof *header &&
           reader_part(r, MIN(NLMSG_ALIGN(header->nlmsg_len) - sizeof *header, reader_left(r)),
                       body);
}

bool netlink_find_attribute(struct reader r, unsigned type, struct reader *value)
{
    struct rtattr attribute;

    while (netlink_take(&r, &attribute, sizeof attribute) &&
           attribute.rta_len >= sizeof attribute &&
           reader_part(&r, attribute.rta_len - sizeof attribute, value)) {
        if ((attribute.rta_type & NLA_TYPE_MASK) == (int)type)
            return true;
        reader_skip(&r, RTA_ALIGN(attribute.rta_len) - attribute.rta_len);
    }
    return false;
}
