/* Sending and receiving. Every call comes down to udp_sendmsg() or udp_recvmsg(). */
#include "preload/udp.h"

#include <errno.h>
#include <limits.h>
#include <netinet/udp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "preload/libc.h"

enum { PAYLOAD_MAX_IPV4 = 65507, PAYLOAD_MAX_IPV6 = 65527, BUFFER_MAX = 65536 };
enum { PARTS_ON_STACK = 16, KNOWN_DESTINATIONS = 1024 };

#define NS_PER_SECOND INT64_C(1000000000)
#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

/* The program's buffers, behind the header. */
struct parts {
    struct iovec *all;
    struct iovec on_stack[PARTS_ON_STACK];
};

/* Hashes of the sends that the kernel has approved. A collision of slots only costs a check. */
static _Atomic uint64_t known_destinations[KNOWN_DESTINATIONS];
static _Atomic uint64_t settings_version;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Returns the room in the program's buffers, counted up to BUFFER_MAX. */
static ssize_t measure(const struct msghdr *message)
{
    size_t total = 0;

    if (!message || (!message->msg_iov && message->msg_iovlen > 0))
        return fail_with(EFAULT);
    if (message->msg_iovlen > IOV_MAX)
        return fail_with(EMSGSIZE);
    for (size_t i = 0; i < message->msg_iovlen; i++)
        total = smaller(total + smaller(message->msg_iov[i].iov_len, BUFFER_MAX), BUFFER_MAX);
    return (ssize_t)total;
}

static bool parts_init(struct parts *parts, struct handover *header, const struct msghdr *outer,
                       struct msghdr *inner)
{
    size_t count = outer->msg_iovlen + 1;

    parts->all = count <= PARTS_ON_STACK ? parts->on_stack : calloc(count, sizeof *parts->all);
    if (!parts->all)
        return false;
    parts->all[0] = (struct iovec){ header, sizeof *header };
    for (size_t i = 1; i < count; i++)
        parts->all[i] = outer->msg_iov[i - 1];
    *inner = (struct msghdr){ .msg_iov = parts->all, .msg_iovlen = count };
    return true;
}

static void parts_fini(struct parts *parts)
{
    if (parts->all != parts->on_stack)
        free(parts->all);
}

static uint64_t hash_step(uint64_t hash, uint64_t value)
{
    return (hash ^ value) * FNV_PRIME;
}

static uint64_t hash_more(uint64_t hash, const void *data, size_t len)
{
    const uint8_t *bytes = data;

    for (size_t i = 0; i < len; i++)
        hash = hash_step(hash, bytes[i]);
    return hash_step(hash, len);
}

void udp_forget_destinations(void)
{
    atomic_fetch_add(&settings_version, 1);
}

/*
 * The real send happens later and elsewhere, too late to fail. So the kernel is asked now, on the
 * real socket, once for each destination. That also binds a socket that has no port yet.
 */
static int check_destination(const struct stand_in *udp, struct handover *header)
{
    uint64_t hash = hash_step(hash_step(FNV_BASIS, udp->id), atomic_load(&settings_version));
    const struct msghdr probe = { .msg_name = header->address_len ? &header->address : NULL,
                                  .msg_namelen = header->address_len,
                                  .msg_control = header->control,
                                  .msg_controllen = header->control_len };
    _Atomic uint64_t *slot;
    ssize_t result;
    int real;

    hash = hash_more(hash, &header->address, header->address_len);
    hash = hash_more(hash, header->control, header->control_len);
    slot = &known_destinations[(hash >> 32) % KNOWN_DESTINATIONS];
    if (atomic_load(slot) == hash)
        return 0;
    real = stand_in_borrow(udp);
    if (real < 0)
        return 0; /* Being out of descriptors is no reason for a send to fail. */
    result = libc()->sendmsg(real, &probe, MSG_PROBE_ONLY);
    close_quietly(real);
    if (result < 0)
        return -1;
    atomic_store(slot, hash);
    return 0;
}

static int copy_control_out(struct handover *header, const struct msghdr *message)
{
    struct msghdr copy = { .msg_control = header->control,
                           .msg_controllen = message->msg_controllen };

    if (message->msg_controllen == 0)
        return 0;
    if (!message->msg_control)
        return fail_with(EFAULT);
    if (message->msg_controllen > sizeof header->control)
        return fail_with(ENOBUFS);
    header->control_len = message->msg_controllen;
    memcpy(header->control, message->msg_control, header->control_len);
    for (struct cmsghdr *item = CMSG_FIRSTHDR(&copy); item; item = CMSG_NXTHDR(&copy, item)) {
        /* What a device without segmentation offload answers; senders then split by themselves. */
        if (item->cmsg_level == IPPROTO_UDP && item->cmsg_type == UDP_SEGMENT)
            return fail_with(EIO);
    }
    return 0;
}

static ssize_t payload_max(const struct stand_in *udp, const struct handover *header)
{
    struct midlane_endpoint to;

    if (midlane_endpoint_from_address(&to, &header->address, header->address_len))
        return midlane_endpoint_is_ipv4(&to) ? PAYLOAD_MAX_IPV4 : PAYLOAD_MAX_IPV6;
    return udp->family == AF_INET ? PAYLOAD_MAX_IPV4 : PAYLOAD_MAX_IPV6;
}

ssize_t udp_sendmsg(const struct stand_in *udp, const struct msghdr *message, int flags)
{
    struct handover header = { .magic = HANDOVER_MAGIC, .kind = HANDOVER_DATAGRAM };
    int saved_errno = errno;
    ssize_t len = measure(message);
    struct parts parts;
    struct msghdr inner;
    int result;

    if (len < 0 || copy_control_out(&header, message) != 0)
        return -1;
    if ((flags & MSG_OOB) && udp->family == AF_INET)
        return fail_with(EOPNOTSUPP);
    if (message->msg_name) {
        header.address_len = (socklen_t)smaller(message->msg_namelen, sizeof header.address);
        memcpy(&header.address, message->msg_name, header.address_len);
    }
    if (check_destination(udp, &header) != 0)
        return -1;
    if (udp->family == AF_INET)
        header.address.any.sa_family = AF_INET; /* Linux takes AF_UNSPEC here too. */
    if (len > payload_max(udp, &header))
        return fail_with(EMSGSIZE);
    if (flags & MSG_PROBE_ONLY)
        return len;
    if (!parts_init(&parts, &header, message, &inner))
        return fail_with(ENOMEM);
    result = stand_in_tell(udp, &inner);
    parts_fini(&parts);
    return settle_errno(result, saved_errno) == 0 ? len : -1;
}

ssize_t udp_sendto(const struct stand_in *udp, const void *buf, size_t len, int flags,
                   const struct sockaddr *to, socklen_t to_len)
{
    struct iovec part = { (void *)buf, len };
    const struct msghdr message = {
        .msg_name = (void *)to, .msg_namelen = to_len, .msg_iov = &part, .msg_iovlen = 1
    };

    if (to && (to_len == 0 || to_len > sizeof(struct sockaddr_storage)))
        return fail_with(EINVAL);
    return udp_sendmsg(udp, &message, flags);
}

ssize_t udp_writev(const struct stand_in *udp, const struct iovec *parts, int count)
{
    const struct msghdr message = { .msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count };

    if (count < 0 || count > IOV_MAX)
        return fail_with(EINVAL);
    return measure(&message) == 0 ? 0 : udp_sendmsg(udp, &message, 0);
}

int udp_sendmmsg(const struct stand_in *udp, struct mmsghdr *messages, unsigned count, int flags)
{
    int saved_errno = errno;
    int sent = 0;

    if (!messages && count > 0)
        return fail_with(EFAULT);
    for (; (size_t)sent < smaller(count, IOV_MAX); sent++) {
        ssize_t len = udp_sendmsg(udp, &messages[sent].msg_hdr, flags);

        if (len < 0)
            return settle_errno(sent > 0 ? sent : -1, saved_errno);
        messages[sent].msg_len = (unsigned)len;
    }
    return sent;
}

/* Puts the real socket's ancillary data after the `used` bytes that the stand-in wrote. */
static void copy_control_in(struct msghdr *message, size_t used, struct handover *header)
{
    struct msghdr real = { .msg_control = header->control, .msg_controllen = header->control_len };
    size_t room = message->msg_control ? message->msg_controllen : 0;

    for (struct cmsghdr *item = CMSG_FIRSTHDR(&real); item; item = CMSG_NXTHDR(&real, item)) {
        if (!message->msg_control || item->cmsg_len > room - used) {
            message->msg_flags |= MSG_CTRUNC;
            break;
        }
        memcpy((uint8_t *)message->msg_control + used, item, item->cmsg_len);
        used = smaller(used + CMSG_ALIGN(item->cmsg_len), room);
    }
    message->msg_controllen = used;
}

/* An end of file is the program's own shutdown(), unless the lab has hung up. */
static ssize_t end_of_file(const struct stand_in *udp, struct msghdr *message)
{
    struct pollfd state = { .fd = udp->fd };

    if (poll(&state, 1, 0) > 0 && (state.revents & POLLHUP))
        return fail_with(ENETDOWN);
    message->msg_namelen = 0;
    message->msg_controllen = 0;
    message->msg_flags = 0;
    return 0;
}

ssize_t udp_recvmsg(const struct stand_in *udp, struct msghdr *message, int flags)
{
    struct handover header;
    struct parts parts;
    struct msghdr inner;
    ssize_t room = measure(message);
    ssize_t len;

    if (room < 0)
        return -1;
    if (flags & MSG_ERRQUEUE)
        return fail_with(EAGAIN);
    if (!parts_init(&parts, &header, message, &inner))
        return fail_with(ENOMEM);
    inner.msg_control = message->msg_control;
    inner.msg_controllen = message->msg_controllen;
    len = libc()->recvmsg(udp->fd, &inner, (flags & (MSG_PEEK | MSG_DONTWAIT)) | MSG_TRUNC);
    parts_fini(&parts);
    if (len < 0)
        return -1;
    if (len < (ssize_t)sizeof header)
        return end_of_file(udp, message);
    if (header.kind == HANDOVER_ERROR) {
        if (flags & MSG_PEEK) /* Even a peek clears a socket's error. */
            (void)libc()->recv(udp->fd, NULL, 0, MSG_DONTWAIT);
        return fail_with(header.error);
    }
    message->msg_flags = inner.msg_flags;
    copy_control_in(message, inner.msg_controllen, &header);
    if (message->msg_name) {
        memcpy(message->msg_name, &header.address,
               smaller(message->msg_namelen, header.address_len));
        message->msg_namelen = header.address_len;
    }
    len -= (ssize_t)sizeof header;
    return (flags & MSG_TRUNC) || len < room ? len : room;
}

ssize_t udp_recvfrom(const struct stand_in *udp, void *buf, size_t len, int flags,
                     struct sockaddr *from, socklen_t *from_len)
{
    struct iovec part = { buf, smaller(len, BUFFER_MAX) };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
    ssize_t result;

    if (from && from_len && *from_len <= INT_MAX) {
        message.msg_name = from;
        message.msg_namelen = *from_len;
    }
    result = udp_recvmsg(udp, &message, flags);
    if (result < 0 || !from)
        return result;
    if (!message.msg_name)
        return fail_with(from_len ? EINVAL : EFAULT);
    *from_len = message.msg_namelen;
    return result;
}

/* Unlike recv(), a read of nothing leaves the datagram where it is. */
ssize_t udp_read(const struct stand_in *udp, void *buf, size_t len)
{
    return len == 0 ? 0 : udp_recvfrom(udp, buf, len, 0, NULL, NULL);
}

ssize_t udp_readv(const struct stand_in *udp, const struct iovec *parts, int count)
{
    struct msghdr message = { .msg_iov = (struct iovec *)parts, .msg_iovlen = (size_t)count };

    if (count < 0 || count > IOV_MAX)
        return fail_with(EINVAL);
    return measure(&message) == 0 ? 0 : udp_recvmsg(udp, &message, 0);
}

/* Takes the time since *mark off the timeout, and moves the mark. False once none is left. */
static bool spend(struct timespec *timeout, struct timespec *mark)
{
    struct timespec now;
    int64_t ns;

    clock_gettime(CLOCK_MONOTONIC, &now);
    ns = timeout->tv_nsec - (now.tv_nsec - mark->tv_nsec) + NS_PER_SECOND;
    timeout->tv_sec += ns / NS_PER_SECOND - 1 - (now.tv_sec - mark->tv_sec);
    timeout->tv_nsec = ns % NS_PER_SECOND;
    *mark = now;
    if (timeout->tv_sec < 0)
        *timeout = (struct timespec){ 0 };
    return timeout->tv_sec > 0 || timeout->tv_nsec > 0;
}

int udp_recvmmsg(const struct stand_in *udp, struct mmsghdr *messages, unsigned count, int flags,
                 struct timespec *timeout)
{
    struct timespec mark;
    int saved_errno = errno;
    int received = 0;

    if (!messages && count > 0)
        return fail_with(EFAULT);
    if (timeout &&
        (timeout->tv_sec < 0 || timeout->tv_nsec < 0 || timeout->tv_nsec >= NS_PER_SECOND))
        return fail_with(EINVAL);
    clock_gettime(CLOCK_MONOTONIC, &mark);
    while ((size_t)received < smaller(count, INT_MAX)) {
        ssize_t len = udp_recvmsg(udp, &messages[received].msg_hdr, flags);

        if (len < 0)
            return settle_errno(received > 0 ? received : -1, saved_errno);
        messages[received++].msg_len = (unsigned)len;
        if (flags & MSG_WAITFORONE)
            flags |= MSG_DONTWAIT;
        /* As in the kernel, the timeout is looked at only between datagrams. */
        if (timeout && !spend(timeout, &mark))
            break;
    }
    return received;
}
