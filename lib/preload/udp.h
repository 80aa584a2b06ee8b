/*
 * What each socket call means on a stand-in. Arguments, results and errno are those of the call
 * of the same name on a UDP socket.
 */
#pragma once

#include <time.h>

#include "preload/stand_in.h"

/* In settings.c. */
int udp_bind(const struct stand_in *udp, const struct sockaddr *address, socklen_t len);
int udp_connect(const struct stand_in *udp, const struct sockaddr *address, socklen_t len);
int udp_shutdown(const struct stand_in *udp, int how);
int udp_getsockname(const struct stand_in *udp, struct sockaddr *address, socklen_t *len);
int udp_getpeername(const struct stand_in *udp, struct sockaddr *address, socklen_t *len);
int udp_getsockopt(const struct stand_in *udp, int level, int name, void *value, socklen_t *len);
int udp_setsockopt(const struct stand_in *udp, int level, int name, const void *value,
                   socklen_t len);
int udp_ioctl(const struct stand_in *udp, unsigned long request, void *argument);

/* In transfer.c. */
ssize_t udp_sendmsg(const struct stand_in *udp, const struct msghdr *message, int flags);
ssize_t udp_sendto(const struct stand_in *udp, const void *buf, size_t len, int flags,
                   const struct sockaddr *to, socklen_t to_len);
ssize_t udp_writev(const struct stand_in *udp, const struct iovec *parts, int count);
int udp_sendmmsg(const struct stand_in *udp, struct mmsghdr *messages, unsigned count, int flags);
ssize_t udp_recvmsg(const struct stand_in *udp, struct msghdr *message, int flags);
ssize_t udp_recvfrom(const struct stand_in *udp, void *buf, size_t len, int flags,
                     struct sockaddr *from, socklen_t *from_len);
ssize_t udp_read(const struct stand_in *udp, void *buf, size_t len);
ssize_t udp_readv(const struct stand_in *udp, const struct iovec *parts, int count);
int udp_recvmmsg(const struct stand_in *udp, struct mmsghdr *messages, unsigned count, int flags,
                 struct timespec *timeout);
/* Makes the next send to each destination ask the kernel again whether it would succeed. */
void udp_forget_destinations(void);
