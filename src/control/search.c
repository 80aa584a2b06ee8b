#include "control/search.h"

#include "base/clock.h"
#include "base/text.h"
#include "control/commands.h"
#include "control/core.h"
#include "games/game.h"
#include "moderation/names_sharing.h"
#include "moderation/sanction_search.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct finder {
    const char *wanted;
    struct look look;
    struct found_players *found;
};

static bool comes_before(const struct finder *finder, const char *a, const char *b)
{
    bool a_is_whole = strcasecmp(a, finder->wanted) == 0;
    bool b_is_whole = strcasecmp(b, finder->wanted) == 0;

    return a_is_whole != b_is_whole ? a_is_whole : strcasecmp(a, b) < 0;
}

static bool is_wanted(const struct finder *finder, const char *name, const struct look *look)
{
    return strcasestr(name, finder->wanted) || memcmp(look, &finder->look, sizeof *look) == 0;
}

/* A full list gives up its last, so that no crowd of namesakes hides the one who is meant. */
static void add_player(struct finder *finder, const struct found_player *player)
{
    struct found_players *found = finder->found;
    size_t place = found->count;

    while (place > 0 && comes_before(finder, player->name, found->items[place - 1].name))
        place--;
    if (found->count == FOUND_PLAYERS_MAX)
        found->left_out++;
    else
        found->count++;
    if (place == FOUND_PLAYERS_MAX)
        return;
    memmove(&found->items[place + 1], &found->items[place],
            (found->count - place - 1) * sizeof *player);
    found->items[place] = *player;
}

static void see_claim(void *finder, const struct name_claim *claim)
{
    if (is_wanted(finder, claim->name, &claim->look)) {
        struct found_player player = { .client = claim->client };

        text_copy(player.name, sizeof player.name, claim->name);
        text_copy(player.instance, sizeof player.instance, claim->instance);
        text_copy(player.route, sizeof player.route, claim->route);
        add_player(finder, &player);
    }
}

static void see_session(struct finder *finder, const struct session_info *info,
                        const char *instance)
{
    struct found_player player = { .client = info->client, .session_id = info->id };
    struct look look = games_name_rule()->look(info->name);

    if (!is_wanted(finder, info->name, &look))
        return;
    text_copy(player.name, sizeof player.name, info->name);
    text_copy(player.instance, sizeof player.instance, instance);
    text_copy(player.route, sizeof player.route, info->route);
    add_player(finder, &player);
}

void search_players(struct control *control, const struct command *command,
                    struct command_result *result)
{
    struct finder finder = { command->search, .found = calloc(1, sizeof *finder.found) };
    char trimmed[GAME_NAME_MAX + 1];
    struct store_state store;

    result->found = finder.found;
    if (!finder.found ||
        !relay_list_sessions(control->relay, &command->target, &result->sessions)) {
        commands_fail(result, COMMAND_FAILED, "out of memory");
        return;
    }
    games_name_rule()->trim(trimmed, command->search);
    finder.look = games_name_rule()->look(trimmed);
    for (size_t i = 0; i < result->sessions.count; i++)
        if (result->sessions.items[i].name[0] && !result->sessions.items[i].passing)
            see_session(&finder, &result->sessions.items[i], control->first_config->instance);
    /* Another instance's route is another route, whatever its name. */
    if (!command->target.route[0]) {
        names_each_other(store_names(control->store), see_claim, &finder);
        store_read_state(control->store, &store);
        finder.found->cut_off = store.uses_nats && !store.connected;
    }
    result->count = finder.found->count + finder.found->left_out;
}

/* Those made together come out with the lowest address last, and so first in a console. */
static int compare_ages(const void *a, const void *b)
{
    const struct sanction *one = *(const struct sanction *const *)a;
    const struct sanction *other = *(const struct sanction *const *)b;

    if (one->at_ms != other->at_ms)
        return one->at_ms < other->at_ms ? -1 : 1;
    return memcmp(&other->range, &one->range, sizeof one->range);
}

void search_sanctions(struct control *control, const struct command *command,
                      struct command_result *result)
{
    const struct sanctions *table = store_sanctions(control->store);
    size_t most = sanctions_count(table, SANCTION_BAN) + sanctions_count(table, SANCTION_MUTE);
    struct sanction_search search = sanction_search_of(command->search, command->hides_addresses);
    const char *route = command->target.route;
    int64_t now_ms = clock_unix_ms();

    result->sanctions = calloc(most + 1, sizeof(const struct sanction *));
    if (!result->sanctions) {
        commands_fail(result, COMMAND_FAILED, "out of memory");
        return;
    }
    for (const struct sanction *s = NULL; (s = sanctions_next(table, s));)
        if (!sanction_is_over(s, now_ms) &&
            (!route[0] || !s->route[0] || strcmp(s->route, route) == 0) &&
            sanction_search_finds(&search, s))
            result->sanctions[result->count++] = s;
    /* The table has them as they arrived, which across instances is not as they were made. */
    qsort(result->sanctions, result->count, sizeof(const struct sanction *), compare_ages);
}
