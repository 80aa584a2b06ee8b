#include "peers/frames.h"

#include "base/file.h"
#include "io/frame.h"

#include <linux/if_ether.h>
#include <net/if.h>

int frames_open(const char *device, struct sockaddr_ll *found)
{
    int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    socklen_t len = sizeof(*found);
    const int on = 1;

    *found = (struct sockaddr_ll){ .sll_family = AF_PACKET };
    if (fd < 0 || !(found->sll_ifindex = (int)if_nametoindex(device)) ||
        setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof(on)) != 0 ||
        bind(fd, (struct sockaddr *)found, len) != 0 ||
        getsockname(fd, (struct sockaddr *)found, &len) != 0)
        fd_close(&fd);
    return fd;
}

void frames_write_header(struct writer *out, const struct sockaddr_ll *device,
                         const struct addr *from, const struct addr *to, size_t payload_len)
{
    writer_bytes(out, device->sll_addr, ETH_ALEN);
    writer_bytes(out, device->sll_addr, ETH_ALEN);
    writer_be16(out, ETH_P_IP);
    /* No checksum: the receiver would not verify one from a socket on this machine either. */
    frame_write_headers(out, &(struct frame){ .from = *from, .to = *to, .len = payload_len },
                        false);
}
