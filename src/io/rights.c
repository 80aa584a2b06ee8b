#include "io/rights.h"

#include "preload/handover.h"

#include <errno.h>
#include <unistd.h>

bool rights_send(int channel, const void *data, size_t len, int fd)
{
    struct iovec part = { (void *)data, len };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
    struct handover_rights rights;

    if (fd >= 0)
        handover_attach(&message, &rights, fd);
    return TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) >= 0;
}

bool rights_receive(int channel, void *data, size_t len, int *fd)
{
    struct handover_rights rights;
    struct iovec part = { data, len };
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights
    };
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(channel, &message, MSG_CMSG_CLOEXEC));

    *fd = got == (ssize_t)len ? handover_detach(&message) : -1;
    if (got >= 0 && got != (ssize_t)len)
        errno = EPIPE;
    return got == (ssize_t)len;
}
