/*
 * The socket that the program holds in place of a UDP socket (see handover.h). All that the shim
 * knows about one is in its name, so there is no table of descriptors to fall out of date.
 * Functions that can fail return -1 and set errno.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "preload/handover.h"

struct stand_in {
    int fd;
    int family;
    /* Never reused while the machine is up. */
    uint64_t id;
};

/* As socket(). Anything but UDP, or any socket when there is no lab, is an ordinary one. */
int stand_in_open(int family, int type, int protocol);
/* Whether fd is a stand-in. Costs one system call and leaves errno alone. */
bool stand_in_find(struct stand_in *stand_in, int fd);
/* Sends the lab a message, whose first part is a struct handover. */
int stand_in_tell(const struct stand_in *stand_in, const struct msghdr *message);
/* A copy of the real socket for the caller to close. The lab has read all earlier sends by then. */
int stand_in_borrow(const struct stand_in *stand_in);
/* Waits while a socket that the program has closed is still sending from address's port. */
void stand_in_await_port(const struct stand_in *stand_in, const struct sockaddr *address,
                         socklen_t len);
