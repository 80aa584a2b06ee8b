/* How often each rule has matched. A rule that a reload keeps goes on with its count. */
#pragma once

#include "base/saved.h"
#include "games/ddnet/settings.h"
#include "options/toml/value.h"

/*
 * Gives the rule that was read from `table` its id and its count. It is the last that `set` has so
 * far. Fails only for lack of memory.
 */
bool rule_identify(const struct rule_set *set, struct rule *rule, const struct toml_value *table);
/* From any thread. */
void rule_hits_add(struct rule_hits *hits);
/* Accepts NULL. */
void rule_hits_unref(struct rule_hits *hits);

/* As struct game asks. */
void ddnet_rules_carry_over(struct route_spec *next, const struct route_spec *old);
bool ddnet_rules_describe(const struct route_spec *route, size_t index, struct rule_info *info);

/* Each is a record of this number. Routes may share the set, so restoring twice does no harm. */
void rule_hits_keep(const struct rule_set *set, struct saved *saved, uint32_t number);
