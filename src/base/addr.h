/*
 * Addresses. IPv4 is held in its IPv6-mapped form, so one comparison serves both families and an
 * IPv4 ban holds on a dual-stack listener. The types have no padding: they can be table keys.
 */
#pragma once

#include "base/common.h"
#include "base/error.h"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>

struct ip {
    uint8_t bytes[16];
};

struct addr {
    struct ip ip;
    uint16_t port;
    /* The index of the interface that a link-local listener or server is on, or 0. */
    uint32_t zone __attribute__((packed, aligned(2)));
};

/* Who sent a datagram, and to which of our addresses, so that a reply can leave from there. */
struct peer {
    struct addr addr;
    struct addr local;  /* Its ip may be 0.0.0.0 or ::, to leave the choice to the kernel. */
    uint32_t interface; /* For a link-local address. */
    /* Unless it is 0, a proxy passed it on, and its sender wrote to local.ip and this port. */
    uint32_t front_port;
};

/* `bits` counts from the start of the 16 bytes: 10.0.0.0/8 has 104. Host bits are zero. */
struct cidr {
    struct ip ip;
    uint8_t bits;
};

struct cidr_list {
    struct cidr *items;
    size_t count;
};

enum { HOST_MAX = 253, IPV4_PREFIX_BITS = 96, IP_BITS = 128 };

/* An address, or a host name still to be resolved. addr.port is set in both cases. */
struct endpoint {
    char host[HOST_MAX + 1]; /* Empty for an address. */
    struct addr addr;
    char zone[IF_NAMESIZE]; /* "eth0" of fe80::1%eth0. Like a host, it is looked up when used. */
};

enum { FAMILY_V4, FAMILY_V6, FAMILIES };

/* A host's address in each family. Port 0 stands for none. */
struct host_addrs {
    struct addr of[FAMILIES];
};

union socket_addr {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Returned by value, so that addr_text(&a).text can stand in an argument list. */
struct addr_text {
    char text[56];
};

struct endpoint_text {
    char text[HOST_MAX + 8];
};

/* From and to the 32 bits in host order. */
struct ip ip_from_v4(uint32_t value);
uint32_t ip_to_v4(const struct ip *ip);
bool ip_is_v4(const struct ip *ip);
/* FAMILY_V4 or FAMILY_V6. */
size_t ip_family_index(const struct ip *ip);
bool ip_is_loopback(const struct ip *ip);
bool ip_is_multicast(const struct ip *ip);
/* 0.0.0.0 or :: */
bool ip_is_any(const struct ip *ip);
bool ip_equal(const struct ip *a, const struct ip *b);
/* Whether a socket bound to `bound` gets what is sent to `ip`; :: is dual stack. */
bool ip_covers(const struct ip *bound, const struct ip *ip);
/* What stands for one subscriber: an IPv4 address, or an IPv6 /64. */
struct ip ip_source_prefix(const struct ip *ip);
bool ip_parse(const char *text, struct ip *out, struct error *err);
struct addr_text ip_text(const struct ip *ip);

bool addr_equal(const struct addr *a, const struct addr *b);
/* "192.0.2.1:8303" or "[2001:db8::1]:8303". Port 0 is allowed. */
bool addr_parse(const char *text, struct addr *out, struct error *err);
struct addr_text addr_text(const struct addr *addr);
/* The family of a socket that can be bound or connected to this address alone. */
int addr_family(const struct addr *addr);
/* For a socket of this family; AF_INET takes IPv4 only. Returns the length to pass on. */
socklen_t addr_to_socket(const struct addr *addr, int family, union socket_addr *out);
struct addr addr_from_socket(const struct sockaddr *in);

struct cidr cidr_of(const struct ip *ip, unsigned bits);
/* A range, or one address alone. Host bits are cleared. */
bool cidr_parse(const char *text, struct cidr *out, struct error *err);
/* One address alone has no "/N". */
struct addr_text cidr_text(const struct cidr *range);
bool cidr_equal(const struct cidr *a, const struct cidr *b);
/* An IPv6 range, even ::/0, holds no IPv4 address. */
bool cidr_contains(const struct cidr *range, const struct ip *ip);
bool cidr_list_contains(const struct cidr_list *list, const struct ip *ip);

/* An address or "host:port". Port 0 is refused. */
bool endpoint_parse(const char *text, struct endpoint *out, struct error *err);
/* Either end of a route: also "[fe80::1%eth0]:8303", and port 0 if it `listens`. */
bool endpoint_parse_end(const char *text, bool listens, struct endpoint *out, struct error *err);
/* Whether it has a host or a zone, so that its `addr` is not yet the whole address. */
bool endpoint_has_name(const struct endpoint *endpoint);
struct endpoint_text endpoint_text(const struct endpoint *endpoint);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);
