/*
 * The header on every datagram between libmidlane and the lab. See docs/internals/formats.md.
 * Names carry a prefix because the static library puts them into other people's programs.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

enum { ENVELOPE_SIZE = 24, ENVELOPE_VERSION = 1, ENVELOPE_DEFAULT_PORT = 8300 };
/* After an envelope of the kind TO_BY_LINK: the link's name, padded with NULs. */
enum { ENVELOPE_LINK_SIZE = 32 };

/* The kernel's MSG_PROBE, which libc does not name: check a send and route it, but send nothing. */
enum { MSG_PROBE_ONLY = 0x10 };

/* The lab never takes FROM and sends nothing else, so no datagram can circle between labs. */
enum envelope_kind { ENVELOPE_TO = 1, ENVELOPE_FROM = 2, ENVELOPE_TO_BY_LINK = 3 };

/* An IPv4 address is held IPv4-mapped, so one endpoint has one form whatever the socket. */
struct midlane_endpoint {
    struct in6_addr ip;
    uint16_t port;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

void midlane_envelope_write(uint8_t out[ENVELOPE_SIZE], enum envelope_kind kind,
                            const struct midlane_endpoint *endpoint);
/* False unless data starts with a whole envelope of this version and kind. */
bool midlane_envelope_read(const uint8_t *data, size_t len, enum envelope_kind kind,
                           struct midlane_endpoint *endpoint);

/* False unless the len bytes at address are an IPv4 or IPv6 socket address. */
bool midlane_endpoint_from_address(struct midlane_endpoint *endpoint, const void *address,
                                   socklen_t len);
/* The address as a socket of this family writes it. Returns its length; 0 for IPv6 on AF_INET. */
socklen_t midlane_endpoint_to_address(const struct midlane_endpoint *endpoint, int family,
                                      union socket_address *address);
struct midlane_endpoint midlane_endpoint_loopback(bool ipv4, uint16_t port);
bool midlane_endpoint_is_ipv4(const struct midlane_endpoint *endpoint);
bool midlane_endpoint_is_loopback(const struct midlane_endpoint *endpoint);
bool midlane_endpoint_equal(const struct midlane_endpoint *a, const struct midlane_endpoint *b);
/* Turns 0.0.0.0 and :: into loopback, which is where the kernel sends them. */
void midlane_endpoint_settle(struct midlane_endpoint *endpoint);
