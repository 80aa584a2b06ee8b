/* The sessions that were handed to the kernel: finds a datagram's flow, and forwards it. */
#pragma once

#include "offload/kernel/packet.bpf.h"
#include "offload/kernel/payload.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, FLOWS_MAX);
    __type(key, struct flow_key);
    __type(value, struct flow_rewrite);
} flows SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, FLOWS_MAX);
    __type(key, __u32);
    __type(value, struct flow_meter);
} meters SEC(".maps");

/* NULL also for a session that user space has not handed over. */
static __always_inline const struct flow_rewrite *flow_find(const struct __sk_buff *skb,
                                                            const struct packet *packet)
{
    struct flow_key key = { packet->ends, skb->ifindex };
    struct slots slots;

    return bpf_map_lookup_elem(&flows, fill(&slots, &key, sizeof key));
}

static __always_inline enum fast_verdict
flow_judge(struct __sk_buff *skb, const struct packet *packet, const struct gate *gate)
{
    __u64 classifier = *(const volatile __u64 *)&gate->classifier;

    if ((__u32)classifier == FAST_ALL)
        return FAST_FORWARD;
    if ((__u32)classifier == FAST_NONE)
        return FAST_COME_UP;
    return payload_classify(skb, packet_payload_at(packet), packet_payload_len(packet), gate,
                            classifier);
}

/* Returns tc's verdict. What it does not forward goes on to the relay's socket, unchanged. */
static __always_inline int flow_forward(struct __sk_buff *skb, struct packet *packet,
                                        const struct flow_rewrite *rewrite)
{
    struct flow_meter *meter = bpf_map_lookup_elem(&meters, &rewrite->meter);
    __u64 now_ns = bpf_ktime_get_coarse_ns();
    enum fast_verdict verdict;
    long payload_change = 0;

    if (!meter || now_ns > meter->lease_ns || skb->len - packet->at > rewrite->mtu)
        return GO_ON;
    verdict = flow_judge(skb, packet, &meter->gate);
    if (verdict == FAST_COME_UP || !packet_make_redirectable(skb, packet))
        return GO_ON;

    if (verdict == FAST_REWRITE)
        payload_change =
            payload_rewrite(skb, packet_payload_at(packet), packet_payload_len(packet));
    if (payload_change < 0 || packet_write(skb, packet, rewrite) != 0 ||
        packet_fix_checksum(skb, packet, rewrite->address_change,
                            rewrite->port_change + (__u32)payload_change) != 0) {
        __sync_fetch_and_add(&meter->failed, 1);
        return TC_ACT_SHOT;
    }
    meter->active_ns = now_ns;
    if (packet->len > FLOW_SMALL_BYTES)
        meter->large_ns = now_ns;
    __sync_fetch_and_add(&meter->bytes, packet_payload_len(packet));
    __sync_fetch_and_add(&meter->packets, 1);
    skb->mark = 0;
    return rewrite->interface ? (int)bpf_redirect_neigh(rewrite->interface, NULL, 0, 0) : GO_ON;
}
