/*
 * libmidlane: sendto() and recvfrom() by way of `midlane lab`, which delays and loses datagrams.
 *
 * Rename the calls in both client and server, and link with -lmidlane. Arguments, results and
 * errno are those of the originals; the manual's library page lists the few differences. Both
 * functions are thread-safe, and are the plain calls on anything but a UDP socket.
 *
 * The environment variable MIDLANE_PROXY is read at the first call. It is the lab's HOST:PORT
 * (127.0.0.1:8300 if unset), or "off" for the plain calls.
 */
#ifndef MIDLANE_H
#define MIDLANE_H

#include <sys/socket.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As sendto(). The largest datagram is 24 bytes shorter: 65,483 bytes over IPv4. */
ssize_t send_proxy(int fd, const void *buf, size_t len, int flags, const struct sockaddr *to,
                   socklen_t to_len);

/* As recvfrom(). `from` is the true sender, not the lab. */
ssize_t rec_proxy(int fd, void *buf, size_t len, int flags, struct sockaddr *from,
                  socklen_t *from_len);

#ifdef __cplusplus
}
#endif

#endif
