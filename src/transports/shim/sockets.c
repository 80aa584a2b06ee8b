#include "transports/shim/sockets.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

static int buffer_size(int fd, int option)
{
    int bytes = 0;
    socklen_t len = sizeof bytes;

    (void)getsockopt(fd, SOL_SOCKET, option, &bytes, &len);
    return bytes;
}

/* Gives the stand-in the room that the program has asked of the real socket. False if it had it. */
static bool grow_stand_in(const struct shim_socket *sock)
{
    int before = buffer_size(sock->stand_in.fd, SO_SNDBUF);
    int wanted = buffer_size(sock->real.fd, SO_RCVBUF);

    /* The kernel doubles what it is given, which pays for our header on each datagram. */
    if (wanted > before / 2)
        (void)setsockopt(sock->stand_in.fd, SOL_SOCKET, SO_SNDBUF, &wanted, sizeof wanted);
    return buffer_size(sock->stand_in.fd, SO_SNDBUF) > before;
}

bool shim_socket_tell(const struct shim_socket *sock, const struct handover *header,
                      const uint8_t *data, size_t len)
{
    struct iovec parts[] = { { (void *)header, sizeof *header }, { (void *)data, len } };
    const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts) };

    while (sendmsg(sock->stand_in.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN || !grow_stand_in(sock))
            return false;
    }
    return true;
}

void shim_socket_report(const struct shim_socket *sock, int error)
{
    const struct handover header = { HANDOVER_MAGIC, HANDOVER_ERROR, error };
    int unread = 0;

    /* A socket holds one error, not a queue of them. */
    if (ioctl(sock->stand_in.fd, SIOCOUTQ, &unread) == 0 && unread == 0)
        shim_socket_tell(sock, &header, NULL, 0);
}
