/* Turns a datagram into its own answer, which goes back the way that it came. */
#pragma once

#include "games/screen.h"
#include "offload/kernel/packet.bpf.h"
#include "offload/kernel/payload.bpf.h"

/* In a map value. The caller sets the payload, and the marks in `back`. */
struct answer {
    union {
        struct screen_answer payload;
        __u32 words[SCREEN_ANSWER_BYTES / sizeof(__u32)];
    };
    struct flow_rewrite back;
    __u64 opaque; /* For at_most(). */
    __u8 stations[3 * ETH_ALEN];
};

static __always_inline __u64 fold(__u64 sum)
{
    sum = (sum & 0xffffffff) + (sum >> 32);
    sum = (sum & 0xffff) + (sum >> 16);
    sum = (sum & 0xffff) + (sum >> 16);
    return (sum & 0xffff) + (sum >> 16);
}

static __always_inline __u64 pseudo_header_sum(const struct flow_ends *ends, bool v4, __u16 udp_len)
{
    __u64 sum = (__u64)udp_len + bpf_htons(IPPROTO_UDP);

#pragma unroll
    for (int i = 0; i < 4; i++)
        sum += v4 && i < 3 ? 0 : (__u64)ends->from[i] + ends->to[i];
    return fold(sum);
}

/* No route or neighbour is looked up, which forged senders could make expensive. */
static __always_inline long swap_stations(struct __sk_buff *skb, struct answer *answer)
{
    return bpf_skb_load_bytes(skb, 0, answer->stations + ETH_ALEN, 2 * ETH_ALEN) |
           bpf_skb_load_bytes(skb, ETH_ALEN, answer->stations, ETH_ALEN) |
           bpf_skb_store_bytes(skb, 0, answer->stations, 2 * ETH_ALEN, 0);
}

/* Not inlined, or the length would go by way of the stack and lose its bounds on Linux 6.1. */
static __noinline long store_payload(struct __sk_buff *skb, __u32 at, struct answer *answer)
{
    return bpf_skb_store_bytes(skb, at, answer->payload.bytes,
                               at_most(&answer->opaque, answer->payload.len, SCREEN_ANSWER_BYTES),
                               0);
}

static __always_inline bool answer_write(struct __sk_buff *skb, struct packet *packet,
                                         struct answer *answer)
{
    __u64 len = answer->payload.len;
    __u16 udp_len = bpf_htons((__u16)(sizeof(struct udphdr) + len));
    __u32 payload_at = packet_payload_at(packet);
    struct flow_ends *back = &answer->back.ends;
    __u64 pseudo_sum;
    __u64 sum;

    __builtin_memcpy(back->from, packet->ends.to, sizeof back->from);
    __builtin_memcpy(back->to, packet->ends.from, sizeof back->to);
    back->from_port = packet->ends.to_port;
    back->to_port = packet->ends.from_port;
    if (len != packet_payload_len(packet) && bpf_skb_change_tail(skb, payload_at + len, 0) != 0)
        return false;
    /*
     * Where a device is still to finish the checksum, the field holds the pseudo-header's sum, and
     * the helper leaves it so. Elsewhere this change turns that into the whole checksum.
     */
    pseudo_sum = pseudo_header_sum(back, packet->v4, udp_len);
    if (packet->v4) {
        packet->h.v4.ip.tot_len = bpf_htons((__u16)(sizeof packet->h.v4 + len));
        packet->h.v4.udp.len = udp_len;
        packet->h.v4.udp.check = (__u16)pseudo_sum;
    } else {
        packet->h.v6.ip.payload_len = packet->h.v6.udp.len = udp_len;
        packet->h.v6.udp.check = (__u16)pseudo_sum;
    }
    sum = 2 * pseudo_sum + back->from_port + back->to_port + udp_len;
#pragma unroll
    for (size_t i = 0; i < sizeof answer->words / sizeof *answer->words; i++)
        sum += answer->words[i];
    return (packet_write(skb, packet, &answer->back) | store_payload(skb, payload_at, answer) |
            bpf_l4_csum_replace(skb, payload_at - sizeof(__sum16), 0, fold(sum),
                                BPF_F_MARK_MANGLED_0) |
            (packet->at ? swap_stations(skb, answer) : 0)) == 0;
}

static __always_inline int answer_send(struct __sk_buff *skb)
{
    skb->mark = 0;
    return skb->ifindex == LOOPBACK_INTERFACE ? GO_ON : (int)bpf_redirect(skb->ifindex, 0);
}
