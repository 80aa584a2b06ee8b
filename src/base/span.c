#include "base/span.h"

#include <stdio.h>
#include <string.h>

static int ip_order(const struct ip *a, const struct ip *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

struct span span_of_ip(const struct ip *ip)
{
    return (struct span){ *ip, *ip };
}

struct span span_of_cidr(const struct cidr *range)
{
    struct span span = span_of_ip(&range->ip);

    for (unsigned i = range->bits / 8; i < sizeof span.last.bytes; i++)
        span.last.bytes[i] |= (uint8_t)(i == range->bits / 8 ? 0xff >> range->bits % 8 : 0xff);
    return span;
}

bool span_between(const struct ip *first, const struct ip *last, struct span *out,
                  struct error *err)
{
    *out = (struct span){ *first, *last };
    if (ip_is_v4(first) != ip_is_v4(last))
        return error_set(err, "\"%s-%s\" mixes IPv4 and IPv6", ip_text(first).text,
                         ip_text(last).text);
    return ip_order(first, last) <= 0 ||
           error_set(err, "\"%s-%s\" ends before it begins (put the lower address first)",
                     ip_text(first).text, ip_text(last).text);
}

static bool read_end(const char *text, size_t len, struct ip *out, struct error *err)
{
    char end[INET6_ADDRSTRLEN + sizeof "[]"];

    while (len > 0 && (text[len - 1] == ' ' || text[len - 1] == '\t'))
        len--;
    if (len >= sizeof end)
        return false;
    memcpy(end, text, len);
    end[len] = 0;
    return ip_parse(end, out, err);
}

bool span_parse(const char *text, struct span *out, struct error *err)
{
    const char *dash = strchr(text, '-');
    const char *second;
    struct cidr range;
    struct ip first;
    struct ip last;

    if (!dash) {
        if (!cidr_parse(text, &range, err))
            return false;
        *out = span_of_cidr(&range);
        return true;
    }
    second = dash + 1 + strspn(dash + 1, " \t");
    if (!read_end(text, (size_t)(dash - text), &first, err) ||
        !read_end(second, strlen(second), &last, err))
        return error_set(err, "\"%.100s\" is not an IP address or range (such as %s)", text,
                         "192.0.2.0/24 or 192.0.2.10-192.0.2.77");
    return span_between(&first, &last, out, err);
}

struct span_text span_text(const struct span *span)
{
    struct span_text out;
    struct cidr range;

    if (span_is_cidr(span, &range))
        snprintf(out.text, sizeof out.text, "%s", cidr_text(&range).text);
    else
        snprintf(out.text, sizeof out.text, "%.45s-%.45s", ip_text(&span->first).text,
                 ip_text(&span->last).text);
    return out;
}

bool span_contains(const struct span *span, const struct ip *ip)
{
    return span_overlaps(span, &(struct span){ *ip, *ip });
}

bool span_overlaps(const struct span *a, const struct span *b)
{
    return ip_is_v4(&a->first) == ip_is_v4(&b->first) && ip_order(&a->first, &b->last) <= 0 &&
           ip_order(&b->first, &a->last) <= 0;
}

bool span_is_wider(const struct span *span, unsigned bits)
{
    struct span widest = span_of_cidr(&(struct cidr){ .bits = (uint8_t)bits });
    struct ip distance;
    int borrow = 0;

    for (size_t i = sizeof distance.bytes; i-- > 0;) {
        int difference = span->last.bytes[i] - span->first.bytes[i] - borrow;

        distance.bytes[i] = (uint8_t)difference;
        borrow = difference < 0;
    }
    return ip_order(&distance, &widest.last) > 0;
}

bool span_is_cidr(const struct span *span, struct cidr *out)
{
    struct ip end = span->first;

    /* Widens by one bit at a time, while the first address has a zero there and the end fits. */
    *out = (struct cidr){ span->first, IP_BITS };
    for (; out->bits > 0; out->bits--) {
        unsigned at = (out->bits - 1U) / 8;
        uint8_t bit = (uint8_t)(0x80 >> (out->bits - 1U) % 8);
        struct ip wider = end;

        wider.bytes[at] |= bit;
        if (span->first.bytes[at] & bit || ip_order(&wider, &span->last) > 0)
            break;
        end = wider;
    }
    return ip_equal(&end, &span->last);
}

size_t span_split(const struct span *span, struct cidr out[SPAN_CIDRS_MAX])
{
    struct span rest = *span;
    size_t count = 0;

    for (;;) {
        bool is_last = span_is_cidr(&rest, &out[count]);

        rest.first = span_of_cidr(&out[count]).last;
        /* An IPv6 span may run across the block that stands for all of IPv4. */
        count += ip_is_v4(&out[count].ip) == ip_is_v4(&span->first);
        if (is_last)
            return count;
        for (size_t i = sizeof rest.first.bytes; i-- > 0 && ++rest.first.bytes[i] == 0;)
            continue;
    }
}

static bool holds_cidr(const struct span *span, const struct cidr *range)
{
    struct span inner = span_of_cidr(range);

    return ip_order(&span->first, &inner.first) <= 0 && ip_order(&inner.last, &span->last) <= 0;
}

bool span_has_part(const struct span *span, const struct cidr *part)
{
    struct cidr wider = cidr_of(&part->ip, part->bits ? part->bits - 1U : 0);

    return span_contains(span, &part->ip) && holds_cidr(span, part) &&
           (part->bits == 0 || !holds_cidr(span, &wider));
}
