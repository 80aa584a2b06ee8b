#include "base/addr.h"

#include "base/parse.h"
#include "base/writer.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { V4_OFFSET = 12, SOURCE_PREFIX_BITS = 64 };

static const uint8_t v4_prefix[V4_OFFSET] = { [10] = 0xff, [11] = 0xff };

struct ip ip_from_v4(uint32_t value)
{
    struct ip ip;
    uint32_t wire = htonl(value);

    memcpy(ip.bytes, v4_prefix, V4_OFFSET);
    memcpy(ip.bytes + V4_OFFSET, &wire, sizeof wire);
    return ip;
}

uint32_t ip_to_v4(const struct ip *ip)
{
    uint32_t wire;

    memcpy(&wire, ip->bytes + V4_OFFSET, sizeof wire);
    return ntohl(wire);
}

bool ip_is_v4(const struct ip *ip)
{
    return memcmp(ip->bytes, v4_prefix, V4_OFFSET) == 0;
}

size_t ip_family_index(const struct ip *ip)
{
    return ip_is_v4(ip) ? FAMILY_V4 : FAMILY_V6;
}

bool ip_is_multicast(const struct ip *ip)
{
    return ip_is_v4(ip) ? IN_MULTICAST(ip_to_v4(ip)) : ip->bytes[0] == 0xff;
}

bool ip_is_loopback(const struct ip *ip)
{
    if (ip_is_v4(ip))
        return ip->bytes[V4_OFFSET] == IN_LOOPBACKNET;
    return memcmp(ip->bytes, &in6addr_loopback, sizeof ip->bytes) == 0;
}

bool ip_is_any(const struct ip *ip)
{
    if (ip_is_v4(ip))
        return ip_to_v4(ip) == INADDR_ANY;
    return memcmp(ip->bytes, &in6addr_any, sizeof ip->bytes) == 0;
}

bool ip_equal(const struct ip *a, const struct ip *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

bool ip_covers(const struct ip *bound, const struct ip *ip)
{
    return ip_equal(bound, ip) || (ip_is_any(bound) && (!ip_is_v4(bound) || ip_is_v4(ip)));
}

struct ip ip_source_prefix(const struct ip *ip)
{
    return ip_is_v4(ip) ? *ip : cidr_of(ip, SOURCE_PREFIX_BITS).ip;
}

static bool read_ip(const char *text, struct ip *out)
{
    struct in_addr v4;

    if (inet_pton(AF_INET, text, &v4) != 1)
        return inet_pton(AF_INET6, text, out->bytes) == 1;
    *out = ip_from_v4(ntohl(v4.s_addr));
    return true;
}

/* Copies the first len bytes, less any [brackets] around them. */
static bool copy_host(const char *text, size_t len, char out[HOST_MAX + 1])
{
    if (len >= 2 && text[0] == '[' && text[len - 1] == ']') {
        text++;
        len -= 2;
    }
    if (len > HOST_MAX)
        return false;
    memcpy(out, text, len);
    out[len] = 0;
    return true;
}

bool ip_parse(const char *text, struct ip *out, struct error *err)
{
    char host[HOST_MAX + 1];

    if (copy_host(text, strlen(text), host) && read_ip(host, out))
        return true;
    return error_set(err, "\"%.100s\" is not an IP address (such as 192.0.2.1 or 2001:db8::1)",
                     text);
}

static void write_ip(struct writer *w, const struct ip *ip)
{
    char text[INET6_ADDRSTRLEN];

    if (!ip_is_v4(ip)) {
        writer_text(w, inet_ntop(AF_INET6, ip->bytes, text, sizeof text));
        return;
    }
    for (size_t i = V4_OFFSET; i < sizeof ip->bytes; i++) {
        if (i > V4_OFFSET)
            writer_u8(w, '.');
        writer_decimal(w, ip->bytes[i]);
    }
}

struct addr_text ip_text(const struct ip *ip)
{
    return cidr_text(&(struct cidr){ .ip = *ip, .bits = IP_BITS });
}

bool addr_equal(const struct addr *a, const struct addr *b)
{
    return a->port == b->port && a->zone == b->zone && ip_equal(&a->ip, &b->ip);
}

static bool split_port(const char *text, char host[HOST_MAX + 1], uint16_t *port, struct error *err)
{
    const char *colon = strrchr(text, ':');
    uint64_t number;

    if (!colon || strchr(colon, ']'))
        return error_set(err, "\"%.100s\" has no port (write it like 127.0.0.1:8303 or [::1]:8303)",
                         text);
    if (text[0] != '[' && colon != strchr(text, ':'))
        return error_set(err, "\"%.100s\" is not HOST:PORT (IPv6 needs brackets: [::1]:8303)",
                         text);
    if (!copy_host(text, (size_t)(colon - text), host))
        return error_set(err, "\"%.100s...\" is too long (a host has at most %d characters)", text,
                         HOST_MAX);
    if (!parse_number(colon + 1, 0, UINT16_MAX, &number, err))
        return error_set(err, "\"%.100s\" has a bad port (use a number up to 65535)", text);
    *port = (uint16_t)number;
    return true;
}

bool addr_parse(const char *text, struct addr *out, struct error *err)
{
    char host[HOST_MAX + 1];

    out->zone = 0;
    if (!split_port(text, host, &out->port, err))
        return false;
    return read_ip(host, &out->ip) ||
           error_set(err, "\"%.100s\" is not an IP address and port (such as 0.0.0.0:8303 or %s)",
                     text, "[::]:8303");
}

struct addr_text addr_text(const struct addr *addr)
{
    struct addr_text out;
    struct writer w = writer_of(out.text, sizeof out.text);
    bool v4 = ip_is_v4(&addr->ip);

    writer_text(&w, v4 ? "" : "[");
    write_ip(&w, &addr->ip);
    writer_text(&w, v4 ? ":" : "]:");
    writer_decimal(&w, addr->port);
    writer_finish(&w);
    return out;
}

int addr_family(const struct addr *addr)
{
    return ip_is_v4(&addr->ip) ? AF_INET : AF_INET6;
}

socklen_t addr_to_socket(const struct addr *addr, int family, union socket_addr *out)
{
    if (family == AF_INET) {
        out->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
                                        .sin_port = htons(addr->port),
                                        .sin_addr.s_addr = htonl(ip_to_v4(&addr->ip)) };
        return sizeof out->v4;
    }
    out->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6,
                                     .sin6_port = htons(addr->port),
                                     .sin6_scope_id = addr->zone };
    memcpy(&out->v6.sin6_addr, addr->ip.bytes, sizeof addr->ip.bytes);
    return sizeof out->v6;
}

struct addr addr_from_socket(const struct sockaddr *in)
{
    struct addr addr = { 0 };

    if (in->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)in;

        addr.ip = ip_from_v4(ntohl(v4->sin_addr.s_addr));
        addr.port = ntohs(v4->sin_port);
    } else if (in->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)in;

        memcpy(addr.ip.bytes, &v6->sin6_addr, sizeof addr.ip.bytes);
        addr.port = ntohs(v6->sin6_port);
    }
    return addr;
}

struct cidr cidr_of(const struct ip *ip, unsigned bits)
{
    struct cidr range = { .bits = (uint8_t)bits };

    memcpy(range.ip.bytes, ip->bytes, bits / 8);
    if (bits % 8)
        range.ip.bytes[bits / 8] = (uint8_t)(ip->bytes[bits / 8] & (0xff00 >> bits % 8));
    return range;
}

bool cidr_parse(const char *text, struct cidr *out, struct error *err)
{
    const char *slash = strchrnul(text, '/');
    char host[HOST_MAX + 1];
    unsigned implied;
    uint64_t bits;
    struct ip ip;

    if (!copy_host(text, (size_t)(slash - text), host) || !read_ip(host, &ip))
        return error_set(err, "\"%.100s\" is not an IP address or range (such as 192.0.2.0/24)",
                         text);
    implied = strchr(host, ':') ? 0 : IPV4_PREFIX_BITS;
    bits = IP_BITS - implied;
    if (*slash && !parse_number(slash + 1, 0, IP_BITS - implied, &bits, err))
        return error_set(err, "\"%.100s\" has a bad prefix length (use 0 to %u)", text,
                         IP_BITS - implied);
    *out = cidr_of(&ip, implied + (unsigned)bits);
    return true;
}

struct addr_text cidr_text(const struct cidr *range)
{
    struct addr_text out;
    struct writer w = writer_of(out.text, sizeof out.text);

    write_ip(&w, &range->ip);
    if (range->bits < IP_BITS)
        writer_printf(&w, "/%d", range->bits - (ip_is_v4(&range->ip) ? IPV4_PREFIX_BITS : 0));
    writer_finish(&w);
    return out;
}

bool cidr_equal(const struct cidr *a, const struct cidr *b)
{
    return a->bits == b->bits && ip_equal(&a->ip, &b->ip);
}

bool cidr_contains(const struct cidr *range, const struct ip *ip)
{
    struct cidr around = cidr_of(ip, range->bits);

    return ip_equal(&around.ip, &range->ip) && ip_is_v4(ip) == ip_is_v4(&range->ip);
}

bool cidr_list_contains(const struct cidr_list *list, const struct ip *ip)
{
    for (size_t i = 0; i < list->count; i++)
        if (cidr_contains(&list->items[i], ip))
            return true;
    return false;
}

/* A name needs a letter, or a mistyped address such as 300.1.1.1 would be sent to the DNS. */
static bool is_host_name(const char *host)
{
    bool has_letter = false;

    for (const char *c = host; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr(".-_", *c))
            return false;
        has_letter |= isalpha((unsigned char)*c) != 0;
    }
    return has_letter;
}

/* Moves what follows the % from the host to the zone. */
static bool split_zone(const char *text, struct endpoint *out, struct error *err)
{
    char *zone = strchr(out->host, '%');
    struct in6_addr ip;

    *zone++ = 0;
    if (inet_pton(AF_INET6, out->host, &ip) != 1 || !IN6_IS_ADDR_LINKLOCAL(&ip))
        return error_set(err, "\"%.100s\" names an interface, which only a link-local address %s",
                         text, "takes (such as [fe80::1%eth0]:8303)");
    for (size_t i = 0; i < sizeof out->zone - 1 && isgraph((unsigned char)zone[i]); i++)
        out->zone[i] = zone[i];
    return (*zone && strcmp(out->zone, zone) == 0) ||
           error_set(err, "\"%.100s\" has a bad interface name (such as %s)", text,
                     "[fe80::1%eth0]:8303");
}

static bool read_endpoint(const char *text, bool takes_zone, bool takes_any_port,
                          struct endpoint *out, struct error *err)
{
    *out = (struct endpoint){ 0 };
    if (!split_port(text, out->host, &out->addr.port, err))
        return false;
    if (out->addr.port == 0 && !takes_any_port)
        return error_set(err, "\"%.100s\" has port 0 (use 1 to 65535)", text);
    if (takes_zone && strchr(out->host, '%') && !split_zone(text, out, err))
        return false;
    if (read_ip(out->host, &out->addr.ip))
        memset(out->host, 0, sizeof out->host);
    else if (text[0] == '[' || !is_host_name(out->host))
        return error_set(err, "\"%.100s\" is not an address or host name (such as %s)", text,
                         "127.0.0.1:8303 or game.example.org:8303");
    return true;
}

bool endpoint_parse(const char *text, struct endpoint *out, struct error *err)
{
    return read_endpoint(text, false, false, out, err);
}

bool endpoint_parse_end(const char *text, bool listens, struct endpoint *out, struct error *err)
{
    return read_endpoint(text, true, listens, out, err);
}

bool endpoint_has_name(const struct endpoint *endpoint)
{
    return endpoint->host[0] || endpoint->zone[0];
}

struct endpoint_text endpoint_text(const struct endpoint *endpoint)
{
    struct endpoint_text out;
    struct writer w = writer_of(out.text, sizeof out.text);

    if (endpoint->host[0])
        writer_printf(&w, "%s:%u", endpoint->host, endpoint->addr.port);
    else if (endpoint->zone[0])
        writer_printf(&w, "[%s%%%s]:%u", ip_text(&endpoint->addr.ip).text, endpoint->zone,
                      endpoint->addr.port);
    else
        writer_text(&w, addr_text(&endpoint->addr).text);
    writer_finish(&w);
    return out;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return strcasecmp(a->host, b->host) == 0 && strcmp(a->zone, b->zone) == 0 &&
           addr_equal(&a->addr, &b->addr);
}
