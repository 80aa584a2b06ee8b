#include "inspect/skips.h"

#include <inttypes.h>
#include <net/ethernet.h>
#include <netinet/in.h>

static const struct {
    struct skip skip;
    const char *name;
} names[] = {
    { { SKIP_ETHERTYPE, ETHERTYPE_ARP }, "ARP" },
    { { SKIP_IP_PROTOCOL, IPPROTO_ICMP }, "ICMP" },
    { { SKIP_IP_PROTOCOL, IPPROTO_TCP }, "TCP" },
    { { SKIP_IP_PROTOCOL, IPPROTO_GRE }, "GRE" },
    { { SKIP_IP_PROTOCOL, IPPROTO_ESP }, "ESP" },
    { { SKIP_IP_PROTOCOL, IPPROTO_ICMPV6 }, "ICMPv6" },
    { { SKIP_NOT_IP }, "packets that are not IP" },
    { { SKIP_FRAGMENT }, "later IP fragments" },
    { { SKIP_BROKEN }, "cut or damaged headers" },
};

static bool skip_equal(struct skip a, struct skip b)
{
    return a.kind == b.kind && a.number == b.number;
}

void skips_add(struct skips *skips, struct skip skip)
{
    size_t i = 0;

    while (i < skips->kind_count && !skip_equal(skips->kinds[i], skip))
        i++;
    if (i == SKIP_KINDS_MAX) {
        skips->others++;
        return;
    }
    skips->kind_count = MAX(skips->kind_count, i + 1);
    skips->kinds[i] = skip;
    skips->counts[i]++;
}

static void write_name(struct writer *w, struct skip skip)
{
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (skip_equal(names[i].skip, skip)) {
            writer_text(w, names[i].name);
            return;
        }
    }
    if (skip.kind == SKIP_BLOCK)
        writer_printf(w, "pcapng block type 0x%" PRIx32, skip.number);
    else if (skip.kind == SKIP_LINK_TYPE)
        writer_printf(w, "link type %" PRIu32, skip.number);
    else if (skip.kind == SKIP_ETHERTYPE)
        writer_printf(w, "EtherType 0x%04" PRIx32, skip.number);
    else if (skip.kind == SKIP_PPP_PROTOCOL)
        writer_printf(w, "PPP protocol 0x%04" PRIx32, skip.number);
    else
        writer_printf(w, "IP protocol %" PRIu32, skip.number);
}

void skips_write(struct writer *w, const struct skips *skips)
{
    for (size_t i = 0; i < skips->kind_count; i++) {
        writer_text(w, i ? ", " : "");
        write_name(w, skips->kinds[i]);
        writer_printf(w, " (%" PRIu64 ")", skips->counts[i]);
    }
    if (skips->others)
        writer_printf(w, ", other kinds (%" PRIu64 ")", skips->others);
}
