/*
 * What the preloaded shim and the private lab of `midlane run` say to each other.
 *
 * For each UDP socket that the program opens, the lab keeps the real one and the program gets a
 * stand-in: a SOCK_SEQPACKET Unix socket connected to the lab. The stand-in is readable exactly
 * when a datagram has crossed the link, so poll and epoll need no wrapping, and it hangs up when
 * its last copy is closed, so neither do close, dup, fork and exec.
 *
 * Both ends come from one build; nothing here is a public format.
 */
#pragma once

#include <stdalign.h>
#include <stdint.h>
#include <sys/un.h>

#include "envelope.h"

/* Holds the lab's abstract socket name, then its key: any user can list such names. */
#define HANDOVER_VARIABLE "MIDLANE_RUN"
#define HANDOVER_MAGIC UINT64_C(0x316e75722d6c6dff)

enum { HANDOVER_NAME_LEN = 24, HANDOVER_KEY_LEN = 32, HANDOVER_CONTROL_MAX = 128 };

enum handover_kind {
    /* The shim is loaded. `control` holds the key. Answered. */
    HANDOVER_HELLO = 1,
    /* First on a stand-in: take the attached real socket. `control` holds the key. Answered. */
    HANDOVER_ADOPT,
    /* Answer on the attached socket, with a copy of the real one. */
    HANDOVER_LEND,
    /* Answer on the attached socket: EAGAIN while a closed socket holds the port of `address`. */
    HANDOVER_AWAIT_PORT,
    HANDOVER_ANSWER,
    /* Either way; the payload follows. No address means the connected peer. */
    HANDOVER_DATAGRAM,
    /* The real socket reported `error`, such as a refused port. */
    HANDOVER_ERROR,
};

struct handover {
    uint64_t magic;
    enum handover_kind kind;
    int error;
    socklen_t address_len;
    union socket_address address;
    size_t control_len;
    /* The datagram's ancillary data, as sendmsg() and recvmsg() lay it out. */
    alignas(struct cmsghdr) uint8_t control[HANDOVER_CONTROL_MAX];
};

/* Room for the one descriptor that a message may carry. */
struct handover_rights {
    alignas(struct cmsghdr) uint8_t bytes[CMSG_SPACE(sizeof(int))];
};

/* The lab's address, from the first HANDOVER_NAME_LEN bytes of name. Returns its length. */
socklen_t handover_address(struct sockaddr_un *address, const char *name);
/* Makes message carry fd. `rights` must live as long as message. */
void handover_attach(struct msghdr *message, struct handover_rights *rights, int fd);
/* The descriptor that a received message carried, now the caller's, or -1. */
int handover_detach(struct msghdr *message);
