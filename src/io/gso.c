#include "io/gso.h"

#include "base/file.h"
#include "io/udp.h"

#include <netinet/udp.h>

/* The kernel's limits: so many pieces, and no more in all than one IPv4 datagram holds. */
enum { GSO_DATAGRAMS_MAX = 64, GSO_BYTES_MAX = 65507 };

bool gso_is_supported(void)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int uncut = 0;
    bool supported = fd >= 0 && setsockopt(fd, SOL_UDP, UDP_SEGMENT, &uncut, sizeof uncut) == 0;

    fd_close(&fd);
    return supported;
}

/*
 * The kernel cuts at even steps, so only the last may be shorter, and an empty one would vanish.
 * A shorter one joins only a run: else half of all pairs would be bundles, for little gain.
 */
bool gso_accepts(const struct msghdr *message, size_t len)
{
    size_t count = message->msg_iovlen;
    size_t step = message->msg_iov[0].iov_len;
    bool fits = len == step || (len < step && count > 1);

    return len > 0 && fits && message->msg_iov[count - 1].iov_len == step &&
           count < GSO_DATAGRAMS_MAX && count * step + len <= GSO_BYTES_MAX;
}

void gso_seal(struct msghdr *message)
{
    uint16_t step = (uint16_t)message->msg_iov[0].iov_len;

    udp_add_control(message, SOL_UDP, UDP_SEGMENT, &step, sizeof step);
}
