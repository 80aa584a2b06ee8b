#include "games/ddnet/rules/memory.h"

#include "base/parse.h"
#include "games/ddnet/rules/fold.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* So many other lines may come between the repeats. */
enum { OTHER_LINES_MAX = 64 };

#define WINDOW_MAX_NS (NS_PER_S * 24 * 60 * 60)

bool rule_parse_rate(struct rule *rule, const char *text, struct error *err)
{
    const char *in = strcasestr(text, " in ");
    char digits[24];
    uint64_t count;

    if (!in || (size_t)(in - text) >= sizeof digits)
        return error_set(err, "\"%.100s\" is not a rate (such as \"5 in 10s\")", text);
    snprintf(digits, sizeof digits, "%.*s", (int)(in - text), text);
    if (!parse_number(digits, 1, RULE_OVER_MAX, &count, err) ||
        !parse_duration(in + strlen(" in "), NS_PER_S, &rule->over_ns, err))
        return false;
    if (rule->over_ns < NS_PER_MS || rule->over_ns > WINDOW_MAX_NS)
        return error_set(err, "the time in \"%.100s\" is not from 1ms to 24h", text);
    rule->over_count = (unsigned)count;
    return true;
}

static void forget_all_but(struct ddnet_player *player, const struct rule_set *set)
{
    for (struct rule_memory **link = &player->conduct.memories; *link;) {
        struct rule_memory *memory = *link;

        if (rule_set_find(set, memory->rule_id)) {
            link = &memory->next;
            continue;
        }
        *link = memory->next;
        free(memory->sightings);
        free(memory);
    }
}

void ddnet_rule_memories_free(struct ddnet_player *player)
{
    forget_all_but(player, NULL);
}

void ddnet_rule_memories_review(struct protocol_context *ctx)
{
    LIST_EACH_OF (struct ddnet_player, each, &ddnet_route_of(ctx)->players, node)
        forget_all_but(each, ddnet_settings_of(ctx->route->spec)->rules);
}

struct rule_memory *ddnet_rule_memory(struct protocol_context *ctx, const struct rule *rule)
{
    struct rule_memory **link = &ddnet_player_of(ctx)->conduct.memories;

    while (*link && (*link)->rule_id != rule->id)
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link)))
        (*link)->rule_id = rule->id;
    return *link;
}

/* A reload may change the rate of a rule that has a name. */
static bool fit(struct rule_memory *memory, const struct rule *rule)
{
    size_t capacity = rule->over_count + 1 + (rule->repeats ? OTHER_LINES_MAX : 0);
    struct rule_sighting *sightings;

    if (memory->sightings && memory->capacity == capacity)
        return true;
    sightings = reallocarray(memory->sightings, capacity, sizeof *sightings);
    if (!sightings)
        return false;
    memory->sightings = sightings;
    memory->capacity = capacity;
    memory->count = MIN(memory->count, capacity);
    return true;
}

/* Folded and without its spaces, or any small change would do to get round the rule. */
static uint64_t hash_line(const char *text)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    struct folded folded;
    uint64_t hash;
    size_t len = 0;

    fold_text(&folded, text, FOLD_PLAIN);
    for (size_t i = 0; i < folded.len; i++)
        if (folded.text[i] != ' ')
            folded.text[len++] = folded.text[i];
    crypto_shorthash((uint8_t *)&hash, (const uint8_t *)folded.text, len, key);
    return hash;
}

bool ddnet_rule_is_over(struct protocol_context *ctx, const struct rule *rule, const char *text,
                        bool is_new)
{
    struct rule_memory *memory = ddnet_rule_memory(ctx, rule);
    uint64_t line = rule->repeats && text ? hash_line(text) : 0;
    size_t recent = 0;

    if (!memory || !fit(memory, rule))
        return false;
    if (is_new) {
        memory->count = MIN(memory->count + 1, memory->capacity);
        memmove(memory->sightings + 1, memory->sightings,
                (memory->count - 1) * sizeof *memory->sightings);
        memory->sightings[0] = (struct rule_sighting){ ctx->now_ns, line };
    }
    for (size_t i = 0;
         i < memory->count && ctx->now_ns - memory->sightings[i].at_ns < rule->over_ns; i++)
        recent += !rule->repeats || memory->sightings[i].line == line;
    if (recent <= rule->over_count)
        return false;
    /* The same messages are not punished twice, even by a mute that is shorter than the time. */
    if (rule_punishes(rule))
        memory->count = 0;
    return true;
}

static void keep_memory(struct rule_memory *memory, struct saved *saved)
{
    SAVED_UNSIGNED(saved, 1, memory->rule_id);
    SAVED_UNSIGNED(saved, 2, memory->request);
    SAVED_UP_TO(saved, 3, memory->count, RULE_OVER_MAX + 1 + OTHER_LINES_MAX);
    if (!memory->sightings && memory->count > 0) {
        memory->sightings = calloc(memory->count, sizeof *memory->sightings);
        if (!memory->sightings) {
            memory->count = 0;
            saved_fail_no_memory(saved);
        }
        memory->capacity = memory->count;
    }
    for (size_t i = 0; i < memory->count && saved_enter(saved, 4, true); i++) {
        SAVED_UNSIGNED(saved, 1, memory->sightings[i].at_ns);
        SAVED_UNSIGNED(saved, 2, memory->sightings[i].line);
        saved_leave(saved);
    }
}

void ddnet_rule_memories_keep(struct protocol_context *ctx, struct saved *saved, uint32_t number)
{
    struct rule_memory **link = &ddnet_player_of(ctx)->conduct.memories;

    while (saved_enter(saved, number, *link != NULL)) {
        if (!*link && !(*link = calloc(1, sizeof **link))) {
            saved_fail_no_memory(saved);
        } else {
            keep_memory(*link, saved);
            link = &(*link)->next;
        }
        saved_leave(saved);
    }
    if (saved->restoring)
        forget_all_but(ddnet_player_of(ctx), ddnet_settings_of(ctx->route->spec)->rules);
}
