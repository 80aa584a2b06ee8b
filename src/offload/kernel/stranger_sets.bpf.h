/* What the kernel program knows of a sender: whether it has a session, is banned, or is denied. */
#pragma once

#include "offload/kernel/packet.bpf.h"
#include "offload/kernel/payload.bpf.h"
#include "offload/kernel/strangers.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, FILTER_WORDS);
    __type(key, __u32);
    __type(value, __u64);
} clients SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, SCREEN_BANS_MAX);
    __type(key, struct ban_key);
    __type(value, __u64);
} bans SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, SCREENS_MAX);
    __uint(key_size, sizeof(__u32));
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_ARRAY);
            __uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
            __uint(max_entries, 1);
            __uint(key_size, sizeof(__u32));
            __uint(value_size, sizeof(__u64));
        });
} lists SEC(".maps");

static __always_inline __u64 word_at(void *array, __u64 index)
{
    const __u64 *word = array_item(array, (__u32)index);

    return word ? *word : 0;
}

static __always_inline bool is_client(__u64 hash)
{
#pragma unroll
    for (unsigned probe = 0; probe < FILTER_PROBES; probe++) {
        __u64 cell = filter_cell(hash, probe);

        if (!(__u16)(word_at(&clients, cell / FILTER_CELLS_PER_WORD) >>
                     cell % FILTER_CELLS_PER_WORD * FILTER_CELL_BITS))
            return false;
    }
    return true;
}

/* Only the narrowest ban is found. If that is over, user space is about to remove it. */
static __always_inline bool is_banned(struct ban_key *key, __u64 scope, __u64 now_ms)
{
    const __u64 *until_ms;

    key->scope = scope;
    until_ms = bpf_map_lookup_elem(&bans, key);
    return until_ms && now_ms < *until_ms;
}

/* 1 if a <= b, else 0. By the borrow of b - a, since a branch would double the verifier's work. */
static __always_inline __u64 is_at_most(__u64 a_high, __u64 a_low, __u64 b_high, __u64 b_low)
{
    __u64 borrow = ((~b_low & a_low) | (~(b_low ^ a_low) & (b_low - a_low))) >> 63;

    borrow = (~b_high & a_high) | (~(b_high ^ a_high) & (b_high - a_high - borrow));
    asm volatile("" : "+r"(borrow));
    return ~borrow >> 63;
}

/* These two are global, so that the verifier checks their many paths once. */

__noinline int list_holds_v4(__u32 place, __u64 ip)
{
    void *list = array_item(&lists, place);
    __u64 left = list ? word_at(list, 0) : 0;
    __u64 at = LIST_HEADER_WORDS;
    __u64 span;

    if (!list || left == 0)
        return false;
#pragma unroll
    for (int step = 0; step < LIST_SEARCH_STEPS; step++) {
        __u64 half = left / 2;

        if (half == 0)
            break;
        at += half * is_at_most(0, word_at(list, at + half) >> 32, 0, ip);
        left -= half;
    }
    span = word_at(list, at);
    return span >> 32 <= ip && ip <= (__u32)span;
}

__noinline int list_holds_v6(__u32 place, __u64 high, __u64 low)
{
    void *list = array_item(&lists, place);
    __u64 left = list ? word_at(list, 1) : 0;
    __u64 at;

    if (!list || left == 0)
        return false;
    at = LIST_HEADER_WORDS + word_at(list, 0);
#pragma unroll
    for (int step = 0; step < LIST_SEARCH_STEPS; step++) {
        __u64 half = left / 2;
        __u64 middle = at + half * LIST_V6_WORDS;

        if (half == 0)
            break;
        at += half * LIST_V6_WORDS *
              is_at_most(word_at(list, middle), word_at(list, middle + 1), high, low);
        left -= half;
    }
    return (int)(is_at_most(word_at(list, at), word_at(list, at + 1), high, low) &
                 is_at_most(high, low, word_at(list, at + 2), word_at(list, at + 3)));
}
