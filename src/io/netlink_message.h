/* Reading and writing the parts of netlink's messages. */
#pragma once

#include "base/reader.h"
#include "base/writer.h"

#include <linux/netlink.h>

void netlink_write_attribute(struct writer *w, uint16_t type, const void *value, size_t len);
void netlink_write_nested(struct writer *w, uint16_t type, const struct writer *inner);
/* Sends a request, with these flags besides. Sets errno on failure. */
bool netlink_send(int fd, uint16_t type, unsigned flags, const void *body, size_t len);

/* Copies the next `size` bytes, which need not be aligned. */
bool netlink_take(struct reader *r, void *out, size_t size);
bool netlink_next_message(struct reader *r, struct nlmsghdr *header, struct reader *body);
bool netlink_find_attribute(struct reader r, unsigned type, struct reader *value);
