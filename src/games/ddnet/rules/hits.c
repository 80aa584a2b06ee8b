#include "games/ddnet/rules/hits.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

/* The sets before and after a reload share it, so that no hit is lost between the two. */
struct rule_hits {
    atomic_uint refs;
    atomic_uint_least64_t count;
};

/* The operator writes what is hashed, so the key is only for chaining. */
static uint64_t mix(uint64_t seed, const void *data, size_t len)
{
    uint8_t key[crypto_shorthash_KEYBYTES] = { 0 };
    uint64_t hash;

    memcpy(key, &seed, sizeof seed);
    crypto_shorthash((uint8_t *)&hash, len ? data : key, len, key);
    return hash;
}

/* Members are summed, so their order makes no difference. */
static uint64_t hash_of(const struct toml_value *value) /* NOLINT(misc-no-recursion) */
{
    int64_t sum = value->integer + value->boolean;
    uint64_t hash = mix((uint64_t)sum, value->text, value->len);

    TOML_EACH (member, value)
        hash += mix(hash_of(member), member->key, member->key_len);
    return hash;
}

bool rule_identify(const struct rule_set *set, struct rule *rule, const struct toml_value *table)
{
    const struct toml_value *name = toml_get(table, "name");
    uint64_t id = hash_of(name ? name : table);

    while (rule_set_find(set, id))
        id++;
    rule->id = id;
    rule->hits = calloc(1, sizeof *rule->hits);
    if (rule->hits)
        rule->hits->refs = 1;
    return rule->hits != NULL;
}

void rule_hits_add(struct rule_hits *hits)
{
    if (hits)
        atomic_fetch_add_explicit(&hits->count, 1, memory_order_relaxed);
}

void rule_hits_unref(struct rule_hits *hits)
{
    if (hits && --hits->refs == 0)
        free(hits);
}

void ddnet_rules_carry_over(struct route_spec *next, const struct route_spec *old)
{
    const struct rule_set *before = ddnet_settings_of(old)->rules;
    struct rule_set *set = ddnet_settings_of(next)->rules;

    for (size_t i = 0; set && i < set->count; i++) {
        const struct rule *same = rule_set_find(before, set->rules[i].id);

        if (!same)
            continue;
        same->hits->refs++;
        rule_hits_unref(set->rules[i].hits);
        set->rules[i].hits = same->hits;
    }
}

bool ddnet_rules_describe(const struct route_spec *route, size_t index, struct rule_info *info)
{
    const struct rule_set *set = ddnet_settings_of(route)->rules;
    const struct rule *rule;

    if (!set || index >= set->count)
        return false;
    rule = &set->rules[index];
    *info = (struct rule_info){ rule->name, rule_message_name(rule),
                                rule_action_names[rule->action], rule->hits->count };
    return true;
}

void rule_hits_keep(const struct rule_set *set, struct saved *saved, uint32_t number)
{
    for (size_t i = 0; set && saved_enter(saved, number, i < set->count); i++) {
        uint64_t id = saved_unsigned(saved, 1, saved->restoring ? 0 : set->rules[i].id, UINT64_MAX);
        const struct rule *rule = saved->restoring ? rule_set_find(set, id) : &set->rules[i];

        if (rule && rule->hits) {
            uint64_t count = saved_unsigned(saved, 2, rule->hits->count, INT64_MAX);

            if (count > rule->hits->count)
                rule->hits->count = count;
        }
        saved_leave(saved);
    }
}
