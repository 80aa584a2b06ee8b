#include "control/ranks.h"

#include "base/clock.h"
#include "control/commands.h"
#include "control/core.h"

#include <string.h>

void ranks_merge(struct sighting *seen, const struct sighting *more)
{
    if (more->spared > 0 && !seen->vetoes) {
        seen->level = more->level;
        memcpy(seen->name, more->name, sizeof seen->name);
        memcpy(seen->route, more->route, sizeof seen->route);
        seen->vetoes = more->vetoes;
    }
    seen->count += more->count;
    seen->spared += more->spared;
    name_list_add_all(&seen->names, &more->names);
}

static struct sighting sight(const struct command *command, const struct session_info *player)
{
    struct sighting seen = { 0 };

    if (!level_yields_to(command->level, player->level)) {
        seen.count = 1;
        name_list_add(&seen.names, player->name);
        return seen;
    }
    seen.spared = 1;
    seen.level = player->level;
    memcpy(seen.name, player->name, sizeof seen.name);
    memcpy(seen.route, player->route, sizeof seen.route);
    /* Or else anyone with a route could shield an address everywhere by logging in from it. */
    seen.vetoes = !player->level_is_local || strcmp(player->route, command->origin) == 0;
    return seen;
}

bool ranks_look(struct control *control, const struct command *command, struct sighting *seen)
{
    struct session_list players = { 0 };
    bool listed = relay_list_sessions(control->relay, &command->target, &players);

    for (size_t i = 0; i < players.count; i++) {
        if (!players.items[i].passing) {
            struct sighting one = sight(command, &players.items[i]);

            ranks_merge(seen, &one);
        }
    }
    session_list_fini(&players);
    return listed;
}

bool ranks_allow_hitting(const struct command *command, const struct sighting *seen,
                         struct command_result *result)
{
    /* One that was passed on has begun elsewhere, and can only spare them. */
    if (seen->spared == 0 || command->relayed || (!seen->vetoes && seen->count > 0))
        return true;
    return commands_fail(result, COMMAND_OUTRANKED,
                         "that would hit '%s' on %s, who is logged in at a higher level (%s)",
                         seen->name, seen->route,
                         seen->level != LEVEL_NONE ? level_name(seen->level) : "unknown");
}

static bool refuse(const struct sanction *sanction, const char *deed, int64_t now_ms,
                   struct command_result *result)
{
    return commands_fail(
        result, COMMAND_OUTRANKED, "a higher level (%s) made that %s, so you may not %s it",
        level_name(sanction_level(sanction, now_ms)), sanction_kind_name(sanction->kind), deed);
}

static bool allow_replacing_one(const struct sanction *old, struct sanction *sanction,
                                struct command_result *result)
{
    int64_t now_ms = sanction->at_ms;
    enum level held_by = sanction_level(old, now_ms);
    int64_t held_until_ms = old->level > sanction->level ? old->until_ms : old->floor_until_ms;
    bool lengthens = sanction_end_ms(sanction) > sanction_end_ms(old);

    if (sanction->level == LEVEL_RULE && !lengthens)
        return commands_fail(result, COMMAND_OUTRANKED, "a %s that lasts as long is in force",
                             sanction_kind_name(old->kind));
    if (sanction->level == LEVEL_NONE || sanction->level >= held_by)
        return true;
    if (!lengthens)
        return refuse(old, sanction->until_ms ? "shorten" : "replace", now_ms, result);
    /* Without a floor, lengthening it would be the first step to lifting it. */
    sanction->floor_level = MAX(sanction->floor_level, held_by);
    sanction->floor_until_ms = MAX(sanction->floor_until_ms, held_until_ms);
    return true;
}

bool ranks_allow_replacing(const struct sanctions *table, const struct span *range,
                           struct command_result *result)
{
    struct sanction *sanction = &result->sanction;
    struct cidr parts[SPAN_CIDRS_MAX];
    size_t count = span_split(range, parts);

    for (size_t i = 0; i < count; i++) {
        const struct sanction *old =
            sanctions_exact(table, sanction->kind, &parts[i], sanction->route);

        if (!old || sanction_is_over(old, sanction->at_ms))
            continue;
        if (!allow_replacing_one(old, sanction, result))
            return false;
        if (!result->replaced.id || sanction_end_ms(old) > sanction_end_ms(&result->replaced))
            result->replaced = *old;
    }
    return true;
}

bool ranks_allow_lifting(const struct command *command, struct sanction found[], size_t *count,
                         struct command_result *result)
{
    int64_t now_ms = clock_unix_ms();
    size_t kept = 0;

    for (size_t i = 0; i < *count; i++)
        if (!level_yields_to(command->level, sanction_level(&found[i], now_ms)))
            found[kept++] = found[i];
    result->spared = *count - kept;
    *count = kept;
    return kept > 0 || refuse(&found[0], "lift", now_ms, result);
}
