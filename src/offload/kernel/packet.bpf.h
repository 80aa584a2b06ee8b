/*
 * Reading and writing a UDP datagram's headers in the kernel program.
 *
 * It goes through helpers, because a program that writes to packets directly makes the kernel copy
 * every shared packet on the interface first.
 */
#pragma once

#include "offload/kernel/flow.h"

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>
#include <linux/udp.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

/* Lets the interface's other filters have their turn. */
#define GO_ON TC_ACT_UNSPEC

enum { HOP_LIMIT = 64, TRAFFIC_CLASS_SHIFT = 20 };
enum { DONT_FRAGMENT = 0x4000, MORE_FRAGMENTS_OR_OFFSET = 0x3fff };

struct headers {
    union {
        struct {
            struct iphdr ip;
            struct udphdr udp;
        } v4;
        struct {
            struct ipv6hdr ip;
            struct udphdr udp;
        } v6;
        __u32 words[12];
    };
};

/*
 * Without CAP_PERFMON, Linux 6.1 refuses a program that writes an 8-byte slot of its stack in
 * parts. So fields are set in a copy that stays in registers, and helpers get whole slots.
 */
struct slots {
    __u64 each[sizeof(struct headers) / sizeof(__u64)];
};
_Static_assert(sizeof(struct flow_key) <= sizeof(struct slots), "a key must fit");

static __always_inline void *fill(struct slots *slots, const void *from, size_t len)
{
#pragma unroll
    for (size_t i = 0; i * sizeof(__u64) < len; i++) {
        __u64 slot;

        __builtin_memcpy(&slot, (const char *)from + i * sizeof slot, sizeof slot);
        *(volatile __u64 *)&slots->each[i] = slot;
    }
    return slots;
}

static __always_inline __u16 ipv4_header_sum(const struct headers *h)
{
    __u64 sum = (__u64)h->words[0] + h->words[1] + h->words[2] + h->words[3] + h->words[4];

    sum = (sum & 0xffffffff) + (sum >> 32);
    sum = (sum & 0xffff) + (sum >> 16);
    sum = (sum & 0xffff) + (sum >> 16);
    return (__u16)((sum & 0xffff) + (sum >> 16));
}

/* Returns the IP packet's length, or 0 if it is not a plain, whole UDP datagram. */
static __always_inline __u32 read_ipv4(const struct headers *h, struct flow_ends *ends)
{
    const struct iphdr *ip = &h->v4.ip;
    __u32 len = bpf_ntohs(ip->tot_len);

    if (ip->protocol != IPPROTO_UDP || ip->version != 4 || ip->ihl != sizeof *ip / 4 ||
        (ip->frag_off & bpf_htons(MORE_FRAGMENTS_OR_OFFSET)) || len < sizeof h->v4 ||
        bpf_ntohs(h->v4.udp.len) != len - sizeof *ip || ipv4_header_sum(h) != 0xffff)
        return 0;
    ends->from[2] = ends->to[2] = bpf_htonl(0xffff);
    ends->from[3] = ip->saddr;
    ends->to[3] = ip->daddr;
    ends->from_port = h->v4.udp.source;
    ends->to_port = h->v4.udp.dest;
    return len;
}

static __always_inline __u32 read_ipv6(const struct headers *h, struct flow_ends *ends)
{
    const struct ipv6hdr *ip = &h->v6.ip;

    /* A mapped address on the wire would find an IPv4 session's flow. */
    if (ip->nexthdr != IPPROTO_UDP || ip->version != 6 || h->v6.udp.len != ip->payload_len ||
        bpf_ntohs(ip->payload_len) < sizeof(struct udphdr) || h->v6.udp.check == 0 ||
        (!ip->daddr.in6_u.u6_addr32[0] && ip->daddr.in6_u.u6_addr32[2]))
        return 0;
    __builtin_memcpy(ends->from, &ip->saddr, sizeof ends->from);
    __builtin_memcpy(ends->to, &ip->daddr, sizeof ends->to);
    ends->from_port = h->v6.udp.source;
    ends->to_port = h->v6.udp.dest;
    return sizeof *ip + bpf_ntohs(ip->payload_len);
}

/* No helper may be given its address, so that it stays in registers: see struct slots. */
struct packet {
    struct headers h;
    struct flow_ends ends;
    __u32 at;  /* Where the IP header starts: after an Ethernet header, or at 0 on a tunnel. */
    __u32 len; /* From there on. */
    bool v4;
};

static __always_inline __u32 packet_header_bytes(const struct packet *packet)
{
    return packet->v4 ? sizeof packet->h.v4 : sizeof packet->h.v6;
}

static __always_inline __u32 packet_payload_at(const struct packet *packet)
{
    return packet->at + packet_header_bytes(packet);
}

static __always_inline __u32 packet_payload_len(const struct packet *packet)
{
    return packet->len - packet_header_bytes(packet);
}

/* `packet` has only `at` and `v4` set. False if it is not a plain, whole UDP datagram. */
static __always_inline bool packet_read(struct __sk_buff *skb, struct packet *packet)
{
    struct slots read = { 0 };

    if (bpf_skb_load_bytes(skb, packet->at, &read, packet_header_bytes(packet)) != 0)
        return false;
    __builtin_memcpy(&packet->h, &read, sizeof packet->h);
    packet->len =
        packet->v4 ? read_ipv4(&packet->h, &packet->ends) : read_ipv6(&packet->h, &packet->ends);
    return packet->len != 0 && packet->at + packet->len <= skb->len;
}

/* The redirect takes an Ethernet header off, so a packet from a tunnel needs one. */
static __always_inline bool packet_make_redirectable(struct __sk_buff *skb, struct packet *packet)
{
    if (packet->at == 0 && bpf_skb_change_head(skb, ETH_HLEN, 0) != 0)
        return false;
    packet->at = ETH_HLEN;
    return true;
}

static __always_inline __u8 tos_after(__u8 tos, const struct flow_rewrite *rewrite)
{
    return (__u8)((tos & ~rewrite->tos_mask) | rewrite->tos);
}

/* All but the TOS starts afresh, as from a socket, and so tells nothing of the sender. */
static __always_inline long write_ipv4(struct __sk_buff *skb, __u32 at, struct headers *h,
                                       const struct flow_rewrite *rewrite)
{
    const struct flow_ends *ends = &rewrite->ends;
    struct slots out;

    h->v4.ip.saddr = ends->from[3];
    h->v4.ip.daddr = ends->to[3];
    h->v4.ip.tos = tos_after(h->v4.ip.tos, rewrite);
    h->v4.ip.frag_off = rewrite->dont_fragment ? bpf_htons(DONT_FRAGMENT) : 0;
    /* Fragments are joined by this, and a sender that forbade them may have left it at 0. */
    h->v4.ip.id = (__u16)bpf_get_prandom_u32();
    h->v4.ip.ttl = HOP_LIMIT;
    h->v4.ip.check = 0;
    h->v4.ip.check = (__u16)~ipv4_header_sum(h);
    h->v4.udp.source = ends->from_port;
    h->v4.udp.dest = ends->to_port;
    return bpf_skb_store_bytes(skb, at, fill(&out, h, sizeof h->v4), sizeof h->v4, 0);
}

static __always_inline long write_ipv6(struct __sk_buff *skb, __u32 at, struct headers *h,
                                       const struct flow_rewrite *rewrite)
{
    const struct flow_ends *ends = &rewrite->ends;
    struct slots out;
    const struct headers *filled;
    __u32 tos = tos_after((__u8)(bpf_ntohl(h->words[0]) >> TRAFFIC_CLASS_SHIFT), rewrite);

    h->words[0] = bpf_htonl(6u << 28 | tos << TRAFFIC_CLASS_SHIFT);
    h->v6.ip.hop_limit = HOP_LIMIT;
    __builtin_memcpy(&h->v6.ip.saddr, ends->from, sizeof ends->from);
    __builtin_memcpy(&h->v6.ip.daddr, ends->to, sizeof ends->to);
    h->v6.udp.source = ends->from_port;
    h->v6.udp.dest = ends->to_port;
    filled = fill(&out, h, sizeof h->v6);
    /* No header checksum makes up for this change in the sum that a network card reported. */
    return bpf_skb_store_bytes(skb, at, &filled->v6.ip, sizeof h->v6.ip, BPF_F_RECOMPUTE_CSUM) |
           bpf_skb_store_bytes(skb, at + sizeof h->v6.ip, &filled->v6.udp, sizeof h->v6.udp, 0);
}

/* Leaves the UDP checksum as it is. */
static __always_inline long packet_write(struct __sk_buff *skb, struct packet *packet,
                                         const struct flow_rewrite *rewrite)
{
    return packet->v4 ? write_ipv4(skb, packet->at, &packet->h, rewrite)
                      : write_ipv6(skb, packet->at, &packet->h, rewrite);
}

/*
 * By difference, so that a datagram that came with a bad checksum leaves with one. `other_change`
 * is what the ports and the payload add to it.
 */
static __always_inline long packet_fix_checksum(struct __sk_buff *skb, const struct packet *packet,
                                                __u32 address_change, __u32 other_change)
{
    __u32 at = packet_payload_at(packet) - sizeof(struct udphdr) + offsetof(struct udphdr, check);

    return bpf_l4_csum_replace(skb, at, 0, address_change,
                               BPF_F_PSEUDO_HDR | BPF_F_MARK_MANGLED_0) |
           bpf_l4_csum_replace(skb, at, 0, other_change, BPF_F_MARK_MANGLED_0);
}
