/* The marks of the program's datagrams, which a link must keep with each of them. */
#pragma once

#include "base/addr.h"
#include "io/marks.h"
#include "preload/handover.h"

/* Of one that the program sends now on this real socket: its own, or else the socket's. */
struct marks marking_of_sent(int fd, const struct handover *header, const struct ip *to);
/* Of one that came, as far as the program has asked to be told. */
struct marks marking_of_received(const struct handover *header);

/* Room for what the program gave with a datagram, and marks that override it. */
struct marked_control {
    alignas(struct cmsghdr) uint8_t bytes[HANDOVER_CONTROL_MAX + MARKS_CONTROL_BYTES];
};

/* Gives a message to send these marks. `room` must live as long as it. */
void marking_impose(struct msghdr *message, struct marked_control *room, struct marks marks);
/* Has the program told of these marks, in place of those in the header. */
void marking_report(struct handover *header, struct marks marks);
