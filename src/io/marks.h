/* A datagram's marks as ancillary data. */
#pragma once

#include "base/common.h"
#include "base/marks.h"

#include <sys/socket.h>

/* Room for a TOS and a TTL in one family's terms. */
#define MARKS_CONTROL_BYTES (2 * CMSG_SPACE(sizeof(int)))

/* Has the socket report each datagram's TOS. False, with errno set, on failure. */
bool marks_ask_tos(int fd, int family);

/* Sets those marks that the message names, whether it was received or is to be sent. */
void marks_read(const struct msghdr *message, struct marks *marks);
/* Changes those that it names. */
void marks_overwrite(struct msghdr *message, struct marks marks);
/* Appends them for sending. `family` is the destination's: AF_INET for a mapped address. */
void marks_add_tos(struct msghdr *message, int family, uint8_t tos);
void marks_add_ttl(struct msghdr *message, int family, uint8_t ttl);
