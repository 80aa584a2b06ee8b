/*
 * The tc ingress program: rewrites a datagram of a known flow as the relay would, and sends it on.
 * On a flooded route it also deals with strangers.
 * Anything unusual takes the ordinary path to the session's socket, where the kernel judges it.
 */
#include "offload/kernel/flows.bpf.h"
#include "offload/kernel/packet.bpf.h"
#include "offload/kernel/strangers.bpf.h"

static __always_inline int take_datagram(struct __sk_buff *skb, __u32 at, bool v4)
{
    struct packet packet = { .at = at, .v4 = v4 };
    const struct flow_rewrite *rewrite;

    if (!packet_read(skb, &packet))
        return GO_ON;
    rewrite = flow_find(skb, &packet);
    return rewrite ? flow_forward(skb, &packet, rewrite) : stranger_take(skb, &packet);
}

static __always_inline int take_packet(struct __sk_buff *skb, __u32 at)
{
    /* Another host's, a VLAN's, or several datagrams in one. */
    if (skb->pkt_type != PACKET_HOST || skb->vlan_present || skb->gso_size)
        return GO_ON;
    if (skb->protocol == bpf_htons(ETH_P_IP))
        return take_datagram(skb, at, true);
    if (skb->protocol == bpf_htons(ETH_P_IPV6))
        return take_datagram(skb, at, false);
    return GO_ON;
}

SEC("tc")
int midlane_ether(struct __sk_buff *skb)
{
    return take_packet(skb, ETH_HLEN);
}

SEC("tc")
int midlane_tunnel(struct __sk_buff *skb)
{
    return take_packet(skb, 0);
}
