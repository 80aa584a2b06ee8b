#include "preload/handover.h"

#include <string.h>
#include <unistd.h>

socklen_t handover_address(struct sockaddr_un *address, const char *name)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    memcpy(&address->sun_path[1], name, HANDOVER_NAME_LEN);
    return offsetof(struct sockaddr_un, sun_path) + 1 + HANDOVER_NAME_LEN;
}

void handover_attach(struct msghdr *message, struct handover_rights *rights, int fd)
{
    const struct cmsghdr header = { .cmsg_len = CMSG_LEN(sizeof fd),
                                    .cmsg_level = SOL_SOCKET,
                                    .cmsg_type = SCM_RIGHTS };

    memset(rights, 0, sizeof *rights);
    memcpy(rights->bytes, &header, sizeof header);
    memcpy(&rights->bytes[CMSG_LEN(0)], &fd, sizeof fd);
    message->msg_control = rights->bytes;
    message->msg_controllen = sizeof rights->bytes;
}

int handover_detach(struct msghdr *message)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    int first = -1;

    if (header && header->cmsg_type == SCM_TIMESTAMPNS)
        header = CMSG_NXTHDR(message, header);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return -1;
    /* Padding leaves room for a second descriptor, which must not leak. */
    for (size_t at = 0; CMSG_LEN(at + sizeof first) <= header->cmsg_len; at += sizeof first) {
        int fd;

        memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
        if (first < 0)
            first = fd;
        else
            close(fd);
    }
    return first;
}
