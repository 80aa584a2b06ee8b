/* Shows a datagram to the classifier that its protocol has named, and writes back its changes. */
#pragma once

#include "games/classifiers.bpf.h"
#include "offload/kernel/packet.bpf.h"

struct payload {
    struct fast_datagram datagram;
    __u16 before[FAST_REWRITE_BYTES / sizeof(__u16)];
    volatile __u64 opaque;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct payload);
} payloads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_RDONLY_PROG);
    __uint(max_entries, FAST_CLASSIFIERS_MAX);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, FAST_TABLE_BYTES);
} tables SEC(".maps");

/* The key fills a whole slot of the stack: see struct slots. */
static __always_inline void *array_item(void *array, __u32 index)
{
    volatile __u64 key = (__u64)index << 32 | index;

    return bpf_map_lookup_elem(array, (const void *)&key);
}

/*
 * Bounds a length of 1 or more by a power of two. It passes through a map so that the verifier
 * knows the same of it on every path, which Linux 6.1 demands of an offset without CAP_PERFMON.
 */
static __always_inline __u64 at_most(volatile __u64 *opaque, __u64 len, __u64 max)
{
    *opaque = (len < max ? len : max) - 1;
    return (*opaque & (max - 1)) + 1;
}

static __always_inline bool payload_load(struct __sk_buff *skb, __u32 at, __u32 len,
                                         struct payload *payload)
{
    struct fast_datagram *datagram = &payload->datagram;
    __u64 head_len = at_most(&payload->opaque, len, FAST_HEAD_BYTES);
    __u64 tail_len = at_most(&payload->opaque, len, FAST_TAIL_BYTES);

    datagram->len = len;
    __builtin_memset(datagram->head, 0, sizeof datagram->head);
    __builtin_memset(datagram->tail, 0, sizeof datagram->tail);
    return (bpf_skb_load_bytes(skb, at, datagram->head, head_len) |
            bpf_skb_load_bytes(skb, at + len - tail_len,
                               datagram->tail + (-tail_len & (FAST_TAIL_BYTES - 1)), tail_len)) ==
           0;
}

/* Not inlined, so that the program holds the classifiers once, and they get a stack of their own.
 */
static __noinline enum fast_verdict payload_classify(struct __sk_buff *skb, __u32 at, __u32 len,
                                                     const struct gate *gate, __u64 classifier)
{
    struct payload *payload = array_item(&payloads, 0);
    const void *table;

    if (!payload || len == 0 || !gate_read(gate, classifier, payload->datagram.words) ||
        !payload_load(skb, at, len, payload))
        return FAST_COME_UP;
    table = array_item(&tables, (__u32)classifier);
    if (!table)
        return FAST_COME_UP;
    __builtin_memcpy(payload->before, payload->datagram.head, sizeof payload->before);
    return games_classify((__u32)classifier, &payload->datagram, table);
}

/* After FAST_REWRITE. Returns what that adds to a checksum, or less than 0. */
static __noinline long payload_rewrite(struct __sk_buff *skb, __u32 at, __u32 len)
{
    struct payload *payload = array_item(&payloads, 0);
    __u16 after[FAST_REWRITE_BYTES / sizeof(__u16)];
    __u64 written;
    long change = 0;

    if (!payload)
        return -1;
    written = at_most(&payload->opaque, len, FAST_REWRITE_BYTES);
    if (bpf_skb_store_bytes(skb, at, payload->datagram.head, written, 0) != 0)
        return -1;
    /* What the classifier wrote past a short payload's end is not sent, and must not be summed. */
    __builtin_memset(payload->datagram.head + written, 0, FAST_REWRITE_BYTES);
    __builtin_memcpy(after, payload->datagram.head, sizeof after);
#pragma unroll
    for (size_t i = 0; i < sizeof after / sizeof *after; i++)
        change += (__u16)~payload->before[i] + after[i];
    return change;
}
