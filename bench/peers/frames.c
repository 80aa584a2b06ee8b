#include "peers/frames.h"

#include "base/file.h"

#include <linux/if_ether.h>
#include <net/if.h>

enum { IP_BYTES = 20, IP_CHECKSUM_AT = 10, UDP_BYTES = 8 };
enum { IP_VERSION_AND_WORDS = 0x45, IP_DONT_FRAGMENT = 0x4000, IP_HOPS = 64 };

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

static void write_ip_header(struct writer *out, const struct ip *from, const struct ip *to,
                            size_t carried)
{
    uint8_t *header = out->data + out->len;
    struct writer checksum = writer_of(header + IP_CHECKSUM_AT, sizeof(uint16_t));
    uint32_t sum = 0;

    writer_be16(out, IP_VERSION_AND_WORDS << 8);
    writer_be16(out, (uint16_t)(IP_BYTES + carried));
    writer_be32(out, IP_DONT_FRAGMENT);
    writer_be16(out, IP_HOPS << 8 | IPPROTO_UDP);
    writer_be16(out, 0);
    writer_be32(out, ip_to_v4(from));
    writer_be32(out, ip_to_v4(to));
    for (int i = 0; i < IP_BYTES; i += 2)
        sum += (uint32_t)header[i] << 8 | header[i + 1];
    writer_be16(&checksum, (uint16_t)(UINT16_MAX - sum % UINT16_MAX));
}

void frames_write_header(struct writer *out, const struct sockaddr_ll *device,
                         const struct addr *from, const struct addr *to, size_t payload_len)
{
    writer_bytes(out, device->sll_addr, ETH_ALEN);
    writer_bytes(out, device->sll_addr, ETH_ALEN);
    writer_be16(out, ETH_P_IP);
    write_ip_header(out, &from->ip, &to->ip, UDP_BYTES + payload_len);
    writer_be16(out, from->port);
    writer_be16(out, to->port);
    writer_be16(out, (uint16_t)(UDP_BYTES + payload_len));
    /* No checksum: the receiver would not verify one from a socket on this machine either. */
    writer_be16(out, 0);
}
