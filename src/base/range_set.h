/*
 * A set of addresses, held as sorted spans that do not touch: 8 bytes for one of IPv4, and 32 for
 * one of IPv6. It is filled, sealed, and then only read, so threads share it by reference.
 */
#pragma once

#include "base/span.h"

struct range_set;

/* NULL without memory. */
struct range_set *range_set_new(void);
/* Both accept NULL. */
struct range_set *range_set_ref(struct range_set *set);
void range_set_unref(struct range_set *set);

/* In any order, and overlaps are joined. Both fail only without memory. */
bool range_set_add(struct range_set *set, const struct span *span);
bool range_set_seal(struct range_set *set);
/* How many spans were added. */
size_t range_set_added(const struct range_set *set);

/* The rest are for a sealed set. */

/* Its steps are bounded by the length of an address, however large the set. */
bool range_set_contains(const struct range_set *set, const struct ip *ip);
/* The joined spans in order, IPv4 first. False after the last. */
bool range_set_at(const struct range_set *set, size_t index, struct span *out);
