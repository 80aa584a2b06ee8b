/*
 * Datagrams to a flooded listener from senders who have no session. Each kind has a budget that
 * goes up to user space; the rest is dropped or answered here, and counted.
 */
#pragma once

#include "games/screens.bpf.h"
#include "offload/kernel/answer.bpf.h"
#include "offload/kernel/stranger_sets.bpf.h"

#define NS_PER_S 1000000000ULL

enum { SOURCES_MAX = 4096, OPENINGS_MAX = 4096 };
/* Datagrams a second, and at once, that one address may send up in each lane. */
enum { SOURCE_RATE = 32 };

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, DOORS_MAX);
    __type(key, struct flow_key);
    __type(value, __u32);
} doors SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, SCREENS_MAX);
    __type(key, __u32);
    __type(value, struct screen_state);
} screens SEC(".maps");

/* By a hash of address and lane: when that budget is whole again. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SOURCES_MAX);
    __type(key, __u32);
    __type(value, __u64);
} sources SEC(".maps");

/* Senders whose session the worker may be about to open. */
struct opening {
    __u64 hash;
    __u64 until_ns;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, OPENINGS_MAX);
    __type(key, __u32);
    __type(value, struct opening);
} openings SEC(".maps");

/* Not on the stack, which cannot be written in parts: see struct slots. */
struct stranger {
    struct screen_datagram datagram;
    __u64 hash; /* Its filter_hash(). */
    struct ban_key ban;
    struct answer answer;
    __u64 opaque; /* For at_most(). */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct stranger);
} strangers SEC(".maps");

static __always_inline struct opening *opening_of(const struct stranger *stranger)
{
    return array_item(&openings, (stranger->hash >> 40) % OPENINGS_MAX);
}

/* Link-local, or a source that the kernel's own checks would not let in. */
static __always_inline bool has_odd_source(const struct __sk_buff *skb, const struct packet *packet)
{
    const __u32 *from = packet->ends.from;
    __u32 first = bpf_ntohl(from[0]);
    __u32 v4 = bpf_ntohl(from[3]);
    bool on_loopback = skb->ifindex == LOOPBACK_INTERFACE;

    if (packet->v4)
        return v4 == 0 || v4 == 0xffffffff || v4 >> 28 == 0xe ||
               (!on_loopback && (v4 >> 24 == 127 || from[3] == packet->ends.to[3]));
    if (first == 0)
        return !on_loopback || from[1] || from[2] || from[3] != bpf_htonl(1);
    return first >> 24 == 0xff || first >> 22 == 0xfe80 >> 6;
}

static __always_inline __u64 standing_of(const struct screen_state *state,
                                         struct stranger *stranger, bool v4)
{
    const struct screen_datagram *datagram = &stranger->datagram;
    __u64 now_ms = state->boot_ms + datagram->now_ns / 1000000;
    __u64 high = bpf_be64_to_cpu(datagram->from.halves[0]);
    __u64 low = bpf_be64_to_cpu(datagram->from.halves[1]);
    __u32 list = (__u32)state->list;

    if (list < SCREENS_MAX &&
        (v4 ? list_holds_v4(list, (__u32)low) : list_holds_v6(list, high, low)))
        return STANDING_DENIED;
    stranger->ban.bits = BAN_KEY_FIXED_BITS + 128;
    stranger->ban.is_v4 = v4;
    stranger->ban.ip[0] = datagram->from.halves[0];
    stranger->ban.ip[1] = datagram->from.halves[1];
    return is_banned(&stranger->ban, 0, now_ms) ||
                   is_banned(&stranger->ban, state->ban_scope, now_ms)
               ? STANDING_BANNED
               : STANDING_GOOD;
}

static __always_inline bool load_payload(struct __sk_buff *skb, __u32 at, struct stranger *stranger)
{
    struct screen_datagram *datagram = &stranger->datagram;
    __u64 len = datagram->len;
    __u64 head_len = at_most(&stranger->opaque, len, SCREEN_HEAD_BYTES);

    __builtin_memset(datagram->head, 0, sizeof datagram->head);
    __builtin_memset(datagram->tail, 0, sizeof datagram->tail);
    if (len > 0 && bpf_skb_load_bytes(skb, at, datagram->head, head_len) != 0)
        return false;
    return len < sizeof datagram->tail ||
           bpf_skb_load_bytes(skb, at + len - sizeof datagram->tail, datagram->tail,
                              sizeof datagram->tail) == 0;
}

/* When a budget of `rate` a second and `burst` at once is whole again after one more; 0 if spent.
 */
static __always_inline __u64 spend(__u64 whole_ns, __u64 rate, __u64 burst, __u64 now_ns)
{
    __u64 interval_ns = NS_PER_S / rate;

    whole_ns = (whole_ns > now_ns ? whole_ns : now_ns) + interval_ns;
    return whole_ns - now_ns <= burst * interval_ns ? whole_ns : 0;
}

static __always_inline __u64 lane_rate(__u32 lane)
{
    return lane == LANE_JUNK ? 100 : lane == LANE_REFUSAL ? 400 : lane == LANE_QUERY ? 2000 : 1000;
}

/* The source has a share, so that one address cannot use up a lane. Races only loosen both. */
static __always_inline bool has_budget(struct screen_state *state, __u32 lane,
                                       struct stranger *stranger, bool v4)
{
    const struct screen_datagram *datagram = &stranger->datagram;
    __u64 rate = lane_rate(lane);
    __u64 subscriber[2] = { datagram->from.halves[0], v4 ? datagram->from.halves[1] : 0 };
    __u64 *total = &state->lanes[at_most(&stranger->opaque, lane + 1, SCREEN_LANES_ROOM) - 1];
    __u64 total_ns = spend(*total, rate, rate / 4 + SOURCE_RATE, datagram->now_ns);
    __u64 source_ns;
    __u64 *source;

    if (!total_ns)
        return false;
    source = array_item(&sources, filter_hash(state->seed, subscriber, lane, datagram->to_port) %
                                      SOURCES_MAX);
    if (!source || !(source_ns = spend(*source, SOURCE_RATE, SOURCE_RATE, datagram->now_ns)))
        return false;
    *source = source_ns;
    *total = total_ns;
    return true;
}

/*
 * The four steps are global functions, so that the verifier checks each once. None calls another,
 * since their stacks would add up.
 */

/* False for one who has a session, and for everyone once the lease is over. */
__noinline int stranger_identify(struct __sk_buff *skb, __u32 place, __u32 payload_at, __u32 v4)
{
    const struct screen_state *state = array_item(&screens, place);
    struct stranger *stranger = array_item(&strangers, 0);
    struct screen_datagram *datagram;
    const struct opening *opening;

    if (!state || !stranger)
        return false;
    datagram = &stranger->datagram;
    datagram->now_ns = bpf_ktime_get_ns();
    stranger->hash =
        filter_hash(state->seed, datagram->from.halves, datagram->from_port, datagram->to_port);
    opening = opening_of(stranger);
    if (datagram->now_ns > state->lease_ns || !opening || is_client(stranger->hash) ||
        (opening->hash == stranger->hash && datagram->now_ns < opening->until_ns) ||
        !load_payload(skb, payload_at, stranger))
        return false;
    datagram->standing = standing_of(state, stranger, v4);
    return true;
}

/* Returns a verdict. */
__noinline int stranger_ask_game(__u32 place)
{
    const struct screen_state *state = array_item(&screens, place);
    struct stranger *stranger = array_item(&strangers, 0);

    if (!state || !stranger)
        return SCREEN_VERDICT(LANE_FREE, 0);
    __builtin_memset(&stranger->answer.payload, 0, sizeof stranger->answer.payload);
    return (int)games_screen(&state->policy, &stranger->datagram, &stranger->answer.payload);
}

__noinline int stranger_goes_up(__u32 place, __u32 lane, __u32 v4)
{
    struct screen_state *state = array_item(&screens, place);
    struct stranger *stranger = array_item(&strangers, 0);
    const struct screen_datagram *datagram;
    struct opening *opening;

    if (!state || !stranger)
        return true;
    datagram = &stranger->datagram;
    if (lane == LANE_OPENING && (opening = opening_of(stranger)))
        *opening = (struct opening){ stranger->hash, datagram->now_ns + NS_PER_S };
    if (lane >= SCREEN_LANES)
        return true;
    /* A router may give a player a new port. */
    if (lane == LANE_DOUBT &&
        is_client(filter_hash(state->seed, datagram->from.halves, ANY_PORT, datagram->to_port)))
        lane = LANE_NEIGHBOUR;
    return has_budget(state, lane, stranger, v4);
}

__noinline int stranger_count(__u32 place, __u32 reason, __u32 bytes, __u32 answer_bytes)
{
    struct screen_state *state = array_item(&screens, place);
    struct screen_counts *counts;

    if (!state)
        return 0;
    counts = &state->counts[bpf_get_smp_processor_id() % SCREEN_STRIPES];
    __sync_fetch_and_add(&counts->dropped[reason % SCREEN_REASONS_ROOM], 1);
    __sync_fetch_and_add(&counts->bytes, bytes);
    if (answer_bytes)
        __sync_fetch_and_add(&counts->answer_bytes, answer_bytes);
    return 0;
}

static __always_inline int stranger_answer(struct __sk_buff *skb, struct packet *packet,
                                           __u32 place, struct answer *answer)
{
    const struct screen_state *state = array_item(&screens, place);
    __u32 len = packet_payload_len(packet);

    if (!state || answer->payload.len > len)
        return GO_ON;
    answer->back.tos_mask = 0xff;
    answer->back.tos = (__u8)state->tos;
    answer->back.dont_fragment = (__u8)state->dont_fragment;
    if (!answer_write(skb, packet, answer)) {
        stranger_count(place, SCREENED_NO_MEMORY, len, 0);
        return TC_ACT_SHOT;
    }
    stranger_count(place, SCREENED_ANSWERED, len, (__u32)answer->payload.len);
    return answer_send(skb);
}

/* For a datagram of no flow. Returns tc's verdict. */
static __always_inline int stranger_take(struct __sk_buff *skb, struct packet *packet)
{
    struct flow_key door = { .ends.to_port = packet->ends.to_port, .interface = skb->ifindex };
    struct stranger *stranger;
    struct slots slots;
    const __u32 *found;
    __u32 verdict;
    __u32 place;

    __builtin_memcpy(door.ends.to, packet->ends.to, sizeof door.ends.to);
    found = bpf_map_lookup_elem(&doors, fill(&slots, &door, sizeof door));
    if (!found || has_odd_source(skb, packet) || !(stranger = array_item(&strangers, 0)))
        return GO_ON;
    place = *found;
    __builtin_memcpy(stranger->datagram.from.words, packet->ends.from, sizeof packet->ends.from);
    stranger->datagram.from_port = bpf_ntohs(packet->ends.from_port);
    stranger->datagram.to_port = bpf_ntohs(packet->ends.to_port);
    stranger->datagram.len = packet_payload_len(packet);
    if (!stranger_identify(skb, place, packet_payload_at(packet), packet->v4))
        return GO_ON;
    verdict = (__u32)stranger_ask_game(place);
    if (SCREEN_LANE(verdict) == LANE_ANSWER)
        return stranger_answer(skb, packet, place, &stranger->answer);
    if (stranger_goes_up(place, SCREEN_LANE(verdict), packet->v4))
        return GO_ON;
    stranger_count(place, SCREEN_REASON(verdict), packet_payload_len(packet), 0);
    return TC_ACT_SHOT;
}
