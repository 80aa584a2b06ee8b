#include "transports/server/proxy_header.h"

#include "base/writer.h"

enum { COMMAND_LOCAL = 0x20, COMMAND_PROXY = 0x21, UDP_OVER_V4 = 0x12, UDP_OVER_V6 = 0x22 };

size_t proxy_header_write(uint8_t out[PROXY_HEADER_MAX], const struct peer *peer)
{
    static const char signature[] = "\r\n\r\n\0\r\nQUIT\n";
    struct writer w = writer_of(out, PROXY_HEADER_MAX);
    size_t ip_len;

    writer_bytes(&w, signature, sizeof signature - 1);
    writer_u8(&w, peer ? COMMAND_PROXY : COMMAND_LOCAL);
    if (!peer) {
        writer_u8(&w, 0);
        writer_be16(&w, 0);
        return w.len;
    }
    ip_len = ip_is_v4(&peer->addr.ip) ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    writer_u8(&w, ip_is_v4(&peer->addr.ip) ? UDP_OVER_V4 : UDP_OVER_V6);
    writer_be16(&w, (uint16_t)(2 * (ip_len + sizeof(uint16_t))));
    writer_bytes(&w, peer->addr.ip.bytes + sizeof(struct ip) - ip_len, ip_len);
    writer_bytes(&w, peer->local.ip.bytes + sizeof(struct ip) - ip_len, ip_len);
    writer_be16(&w, peer->addr.port);
    writer_be16(&w, peer->local.port);
    return w.len;
}
