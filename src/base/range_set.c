#include "base/range_set.h"

#include "base/array.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* qsort() takes as much memory again, so spans are sorted this many at a time and merged in. */
    BATCH_SPANS = 32768,
    LEAF_SPANS = 8,
    NODE_BITS_MAX = 24,
};

/*
 * A trie over the spans' first addresses. A node stands for a run of spans, skips the bits that
 * they share, and has a child for each value of the next few: more of them the longer the run.
 */
struct node {
    uint32_t start;
    uint32_t count;
    uint32_t children; /* The first one's place among the nodes. */
    uint8_t skip;
    uint8_t bits; /* 0 for a leaf. */
};

/* A span is its first and then its last address, each a key of `width` bytes in network order. */
struct family {
    size_t width;
    uint8_t *spans;
    size_t sorted; /* Those after these are the batch. */
    size_t count;
    size_t room;
    struct node *nodes;
    size_t node_count;
    size_t node_room;
};

struct range_set {
    atomic_uint refs;
    size_t added;
    struct family families[FAMILIES];
};

struct range_set *range_set_new(void)
{
    struct range_set *set = calloc(1, sizeof *set);

    if (!set)
        return NULL;
    atomic_init(&set->refs, 1);
    set->families[FAMILY_V4].width = sizeof(struct in_addr);
    set->families[FAMILY_V6].width = sizeof(struct in6_addr);
    return set;
}

struct range_set *range_set_ref(struct range_set *set)
{
    if (set)
        set->refs++;
    return set;
}

void range_set_unref(struct range_set *set)
{
    if (!set || --set->refs > 0)
        return;
    for (size_t i = 0; i < FAMILIES; i++) {
        free(set->families[i].spans);
        free(set->families[i].nodes);
    }
    free(set);
}

static const uint8_t *key_of(const struct family *family, const struct ip *ip)
{
    return ip->bytes + sizeof ip->bytes - family->width;
}

static uint8_t *first_of(const struct family *family, size_t index)
{
    return family->spans + index * 2 * family->width;
}

static uint8_t *last_of(const struct family *family, size_t index)
{
    return first_of(family, index) + family->width;
}

static int compare_keys(const void *a, const void *b, void *family)
{
    return memcmp(a, b, ((const struct family *)family)->width);
}

static bool is_below(const struct family *family, const uint8_t *key, const uint8_t *other)
{
    return memcmp(key, other, family->width) < 0;
}

/* From the end backwards, so that only the batch needs a copy. */
static bool merge_batch(struct family *family)
{
    size_t size = 2 * family->width;
    size_t left = family->count - family->sorted;
    uint8_t *batch;

    if (left == 0)
        return true;
    qsort_r(first_of(family, family->sorted), left, size, compare_keys, family);
    batch = malloc(left * size);
    if (!batch)
        return false;
    memcpy(batch, first_of(family, family->sorted), left * size);
    for (size_t old = family->sorted; left > 0; left--) {
        const uint8_t *span = batch + (left - 1) * size;
        size_t end = old;

        while (old > 0 && is_below(family, span, first_of(family, old - 1)))
            old--;
        memmove(first_of(family, old + left), first_of(family, old), (end - old) * size);
        memcpy(first_of(family, old + left - 1), span, size);
    }
    family->sorted = family->count;
    free(batch);
    return true;
}

static bool resize(struct family *family, size_t room)
{
    uint8_t *spans = reallocarray(family->spans, room, 2 * family->width);

    if (!spans)
        return false;
    family->spans = spans;
    family->room = room;
    return true;
}

bool range_set_add(struct range_set *set, const struct span *span)
{
    struct family *family = &set->families[ip_family_index(&span->first)];

    if (family->count == family->room && !resize(family, MAX(2 * family->room, LEAF_SPANS)))
        return false;
    memcpy(first_of(family, family->count), key_of(family, &span->first), family->width);
    memcpy(last_of(family, family->count), key_of(family, &span->last), family->width);
    family->count++;
    set->added++;
    return family->count - family->sorted < BATCH_SPANS || merge_batch(family);
}

/* Whether no address lies between a span's end and a later span's start. */
static bool touches(const struct family *family, const uint8_t *last, const uint8_t *first)
{
    uint8_t next[sizeof(struct ip)];

    if (!is_below(family, last, first))
        return true;
    memcpy(next, last, family->width);
    for (size_t i = family->width; i-- > 0 && ++next[i] == 0;)
        continue;
    return !is_below(family, next, first);
}

static void join_spans(struct family *family)
{
    size_t kept = 0;

    for (size_t i = 1; i < family->count; i++) {
        if (!touches(family, last_of(family, kept), first_of(family, i)))
            memmove(first_of(family, ++kept), first_of(family, i), 2 * family->width);
        else if (is_below(family, last_of(family, kept), last_of(family, i)))
            memcpy(last_of(family, kept), last_of(family, i), family->width);
    }
    family->count = family->sorted = kept + 1;
}

/* `count` bits of a key, after the first `skip`. */
static uint32_t bits_of(const uint8_t *key, unsigned skip, unsigned count)
{
    unsigned end = skip + count;
    uint32_t value = 0;

    for (unsigned i = skip / 8; i * 8 < end; i++)
        value = value << 8 | key[i];
    return value >> (8 - end % 8) % 8 & ((UINT32_C(1) << count) - 1);
}

static bool add_node(struct family *family, size_t start, size_t count)
{
    if (!ARRAY_RESERVE(family->nodes, family->node_room, family->node_count + 1))
        return false;
    family->nodes[family->node_count++] = (struct node){ (uint32_t)start, (uint32_t)count };
    return true;
}

/* A run's keys all differ, so there are always enough bits after those that they share. */
static bool add_children(struct family *family, size_t place)
{
    struct node node = family->nodes[place];
    size_t next = node.start;
    size_t end = next + node.count;

    while (bits_of(first_of(family, next), node.skip, 1) ==
           bits_of(first_of(family, end - 1), node.skip, 1))
        node.skip++;
    while (node.bits < NODE_BITS_MAX && node.count >> node.bits > LEAF_SPANS)
        node.bits++;
    node.children = (uint32_t)family->node_count;
    family->nodes[place] = node;
    for (uint32_t value = 0; value < UINT32_C(1) << node.bits; value++) {
        size_t start = next;

        while (next < end && bits_of(first_of(family, next), node.skip, node.bits) == value)
            next++;
        if (!add_node(family, start, next - start))
            return false;
    }
    return true;
}

static bool seal_family(struct family *family)
{
    if (family->count == 0)
        return true;
    if (!merge_batch(family))
        return false;
    join_spans(family);
    if (!resize(family, family->count) || !add_node(family, 0, family->count))
        return false;
    for (size_t i = 0; i < family->node_count; i++)
        if (family->nodes[i].count > 2 * LEAF_SPANS && !add_children(family, i))
            return false;
    return true;
}

bool range_set_seal(struct range_set *set)
{
    return seal_family(&set->families[FAMILY_V4]) && seal_family(&set->families[FAMILY_V6]);
}

size_t range_set_added(const struct range_set *set)
{
    return set->added;
}

/* How many spans begin at or below the key. */
static size_t rank_of(const struct family *family, const uint8_t *key)
{
    const struct node *node = family->nodes;
    size_t rank;

    while (node->bits) {
        /* Only a key between the run's ends is sure to have the bits that the node skips. */
        if (is_below(family, key, first_of(family, node->start)))
            return node->start;
        if (!is_below(family, key, first_of(family, node->start + node->count - 1)))
            return node->start + node->count;
        node = &family->nodes[node->children + bits_of(key, node->skip, node->bits)];
    }
    rank = node->start;
    while (rank < node->start + node->count && !is_below(family, key, first_of(family, rank)))
        rank++;
    return rank;
}

bool range_set_contains(const struct range_set *set, const struct ip *ip)
{
    const struct family *family = &set->families[ip_family_index(ip)];
    const uint8_t *key = key_of(family, ip);
    size_t rank = family->count ? rank_of(family, key) : 0;

    return rank > 0 && !is_below(family, last_of(family, rank - 1), key);
}

static struct ip ip_of(const struct family *family, const uint8_t *key)
{
    struct ip ip = ip_from_v4(0);

    memcpy(ip.bytes + sizeof ip.bytes - family->width, key, family->width);
    return ip;
}

bool range_set_at(const struct range_set *set, size_t index, struct span *out)
{
    for (size_t i = 0; i < FAMILIES; i++) {
        const struct family *family = &set->families[i];

        if (index < family->count) {
            *out = (struct span){ ip_of(family, first_of(family, index)),
                                  ip_of(family, last_of(family, index)) };
            return true;
        }
        index -= family->count;
    }
    return false;
}
