/* Addresses from a first to a last, which is what people may type wherever a range is taken. */
#pragma once

#include "base/addr.h"

/* Both ends belong to it, and are of one family. */
struct span {
    struct ip first;
    struct ip last;
};

/* Two of each length at most. */
enum { SPAN_CIDRS_MAX = 2 * IP_BITS };

struct span_text {
    char text[2 * INET6_ADDRSTRLEN];
};

struct span span_of_ip(const struct ip *ip);
struct span span_of_cidr(const struct cidr *range);
/* Refuses ends that are of two families or in the wrong order. */
bool span_between(const struct ip *first, const struct ip *last, struct span *out,
                  struct error *err);
/* An address, a CIDR or "FIRST-LAST", with or without blanks around the dash. */
bool span_parse(const char *text, struct span *out, struct error *err);
/* As an address or a CIDR if it is one. */
struct span_text span_text(const struct span *span);

/* As with a CIDR, an IPv6 span holds no IPv4 address. */
bool span_contains(const struct span *span, const struct ip *ip);
bool span_overlaps(const struct span *a, const struct span *b);
/* Whether it holds more addresses than a CIDR of so many bits, counted as in struct cidr. */
bool span_is_wider(const struct span *span, unsigned bits);

/* Whether it is exactly one CIDR. Either way *out is the first that it is made of. */
bool span_is_cidr(const struct span *span, struct cidr *out);
/* The fewest CIDRs that hold the same addresses, in order. Returns how many: at least one. */
size_t span_split(const struct span *span, struct cidr out[SPAN_CIDRS_MAX]);
/* Whether the CIDR is one of those. */
bool span_has_part(const struct span *span, const struct cidr *part);
