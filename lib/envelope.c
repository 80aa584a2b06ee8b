#include "envelope.h"

#include <string.h>

enum { AT_VERSION = 4, AT_KIND = 5, AT_PORT = 6, AT_IP = 8 };
enum { MAPPED_PREFIX_SIZE = 12 };

static const uint8_t magic[AT_VERSION] = { 'M', 'L', 'A', 'B' };

void midlane_envelope_write(uint8_t out[ENVELOPE_SIZE], enum envelope_kind kind,
                            const struct midlane_endpoint *endpoint)
{
    uint16_t port = htons(endpoint->port);

    memcpy(out, magic, sizeof magic);
    out[AT_VERSION] = ENVELOPE_VERSION;
    out[AT_KIND] = (uint8_t)kind;
    memcpy(&out[AT_PORT], &port, sizeof port);
    memcpy(&out[AT_IP], &endpoint->ip, sizeof endpoint->ip);
}

bool midlane_envelope_read(const uint8_t *data, size_t len, enum envelope_kind kind,
                           struct midlane_endpoint *endpoint)
{
    uint16_t port;

    if (len < ENVELOPE_SIZE || memcmp(data, magic, sizeof magic) != 0 ||
        data[AT_VERSION] != ENVELOPE_VERSION || data[AT_KIND] != kind)
        return false;
    memcpy(&port, &data[AT_PORT], sizeof port);
    memcpy(&endpoint->ip, &data[AT_IP], sizeof endpoint->ip);
    endpoint->port = ntohs(port);
    return port != 0;
}

static struct midlane_endpoint ipv4_endpoint(struct in_addr ip, uint16_t port)
{
    struct midlane_endpoint endpoint = { .ip.s6_addr = { [10] = 0xff, [11] = 0xff }, .port = port };

    memcpy(&endpoint.ip.s6_addr[MAPPED_PREFIX_SIZE], &ip, sizeof ip);
    return endpoint;
}

bool midlane_endpoint_from_address(struct midlane_endpoint *endpoint, const void *address,
                                   socklen_t len)
{
    union socket_address copy = { .v6 = { 0 } };

    /* The caller's address need not be aligned, nor as long as the union. */
    memcpy(&copy, address, len < sizeof copy ? len : sizeof copy);
    if (copy.any.sa_family == AF_INET && len >= sizeof copy.v4) {
        *endpoint = ipv4_endpoint(copy.v4.sin_addr, ntohs(copy.v4.sin_port));
        return true;
    }
    /* The kernel still takes the older IPv6 address that ends before the scope. */
    if (copy.any.sa_family == AF_INET6 && len >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
        *endpoint = (struct midlane_endpoint){ copy.v6.sin6_addr, ntohs(copy.v6.sin6_port) };
        return true;
    }
    return false;
}

socklen_t midlane_endpoint_to_address(const struct midlane_endpoint *endpoint, int family,
                                      union socket_address *address)
{
    memset(address, 0, sizeof *address);
    if (family == AF_INET6) {
        address->v6.sin6_family = AF_INET6;
        address->v6.sin6_port = htons(endpoint->port);
        address->v6.sin6_addr = endpoint->ip;
        return sizeof address->v6;
    }
    if (!midlane_endpoint_is_ipv4(endpoint))
        return 0;
    address->v4.sin_family = AF_INET;
    address->v4.sin_port = htons(endpoint->port);
    memcpy(&address->v4.sin_addr, &endpoint->ip.s6_addr[MAPPED_PREFIX_SIZE],
           sizeof address->v4.sin_addr);
    return sizeof address->v4;
}

struct midlane_endpoint midlane_endpoint_loopback(bool ipv4, uint16_t port)
{
    if (ipv4)
        return ipv4_endpoint((struct in_addr){ htonl(INADDR_LOOPBACK) }, port);
    return (struct midlane_endpoint){ in6addr_loopback, port };
}

bool midlane_endpoint_is_ipv4(const struct midlane_endpoint *endpoint)
{
    return IN6_IS_ADDR_V4MAPPED(&endpoint->ip);
}

bool midlane_endpoint_is_loopback(const struct midlane_endpoint *endpoint)
{
    if (midlane_endpoint_is_ipv4(endpoint))
        return endpoint->ip.s6_addr[MAPPED_PREFIX_SIZE] == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&endpoint->ip);
}

bool midlane_endpoint_equal(const struct midlane_endpoint *a, const struct midlane_endpoint *b)
{
    return a->port == b->port && IN6_ARE_ADDR_EQUAL(&a->ip, &b->ip);
}

void midlane_endpoint_settle(struct midlane_endpoint *endpoint)
{
    struct midlane_endpoint any_ipv4 =
        ipv4_endpoint((struct in_addr){ INADDR_ANY }, endpoint->port);

    if (midlane_endpoint_equal(endpoint, &any_ipv4) || IN6_IS_ADDR_UNSPECIFIED(&endpoint->ip))
        *endpoint = midlane_endpoint_loopback(midlane_endpoint_is_ipv4(endpoint), endpoint->port);
}
