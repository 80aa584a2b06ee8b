#include "moderation/names.h"

#include "base/random.h"
#include "base/text.h"
#include "moderation/names_holds.h"

#include <stdlib.h>
#include <string.h>

/* Past this many namesakes the search jumps ahead, so that the mutex is never held long. */
enum { NUMBERS_IN_ORDER = 1000, NUMBERS_AT_RANDOM = 9000000 };

struct names *names_new(const struct name_rule *rule)
{
    struct names *names = calloc(1, sizeof *names);

    if (!names)
        return NULL;
    names->rule = rule;
    pthread_mutex_init(&names->lock, NULL);
    list_init(&names->departed);
    list_init(&names->changed);
    list_init(&names->lost);
    if (TABLE_INIT(&names->names, struct name, node, look) &&
        TABLE_INIT(&names->clients, struct client, node, addr) &&
        TABLE_INIT(&names->players, struct player, node, session_id))
        return names;
    names_free(names);
    return NULL;
}

void names_free(struct names *names)
{
    if (!names)
        return;
    for (struct name *name = NULL; (name = table_next(&names->names, name));)
        LIST_EACH_OF (struct hold, hold, &name->holds, node)
            free(hold);
    table_free_items(&names->names);
    table_free_items(&names->clients);
    table_free_items(&names->players);
    timers_fini(&names->expiries);
    pthread_mutex_destroy(&names->lock);
    free(names);
}

/* Sets claim->look too. */
static bool is_available(const struct names *names, struct name_claim *claim)
{
    struct name *name;

    if (!names->rule->is_allowed(claim->name))
        return false;
    claim->look = names->rule->look(claim->name);
    name = table_find(&names->names, &claim->look);
    if (name)
        LIST_EACH_OF (struct hold, hold, &name->holds, node)
            if (!addr_equal(&hold->claim.client, &claim->client))
                return false;
    return true;
}

/* What this client was last given for the same request, if that is still to be had. */
static void choose_first_try(const struct names *names, struct name_claim *claim)
{
    const struct client *client = table_find(&names->clients, &claim->client);

    if (client && strcmp(client->wanted, claim->wanted) == 0) {
        memcpy(claim->name, client->granted, sizeof claim->name);
        if (is_available(names, claim))
            return;
    }
    memcpy(claim->name, claim->wanted, sizeof claim->name);
}

static void choose_name(const struct names *names, uint64_t session_id, struct name_claim *claim)
{
    choose_first_try(names, claim);
    for (uint32_t number = 1; !is_available(names, claim); number++) {
        if (number == NUMBERS_IN_ORDER)
            number += (uint32_t)(random_mix(names->sharing.run, session_id) % NUMBERS_AT_RANDOM);
        names->rule->number(claim->name, claim->wanted, number);
    }
}

static struct name_claim claim_of(const struct names *names, const struct name_request *request,
                                  uint64_t now_ns)
{
    struct name_claim claim = {
        .run = names->sharing.run,
        .held = true,
        .client = request->client,
        .since_ms = (int64_t)(now_ns / NS_PER_MS) + names->sharing.unix_offset_ms,
    };

    text_copy(claim.route, sizeof claim.route, request->route ? request->route : "");
    names->rule->trim(claim.wanted, request->wanted);
    return claim;
}

static bool grant(struct names *names, struct player *player, const struct name_request *request,
                  uint64_t now_ns)
{
    struct name_claim claim = claim_of(names, request, now_ns);

    if (!player->current || strcmp(player->current->claim.wanted, claim.wanted) != 0) {
        struct hold *hold;

        choose_name(names, request->session_id, &claim);
        hold = hold_new(names, &claim, player);
        if (!hold)
            return false;
        if (player->former)
            hold_free(names, player->current, now_ns);
        else
            player->former = player->current;
        player->current = hold;
    }
    if (!request->unconfirmed) {
        hold_free(names, player->former, now_ns);
        player->former = NULL;
    }
    return true;
}

bool names_claim(struct names *names, const struct name_request *request, uint64_t now_ns,
                 char granted[GAME_NAME_MAX + 1])
{
    struct player *player;
    bool ok;

    pthread_mutex_lock(&names->lock);
    holds_forget_departed(names, now_ns);
    player = holds_player(names, request->session_id);
    ok = player && grant(names, player, request, now_ns);
    if (ok)
        memcpy(granted, player->current->claim.name, GAME_NAME_MAX + 1);
    pthread_mutex_unlock(&names->lock);
    return ok;
}

static struct hold *hold_if_available(struct names *names, struct player *player,
                                      struct name_claim claim, const char *name)
{
    text_copy(claim.name, sizeof claim.name, name);
    return is_available(names, &claim) ? hold_new(names, &claim, player) : NULL;
}

bool names_put_back(struct names *names, const struct name_request *request, const char *granted,
                    const char *shown, uint64_t now_ns)
{
    struct player *player;
    bool holds;

    pthread_mutex_lock(&names->lock);
    player = holds_player(names, request->session_id);
    if (player && !player->current && !player->former) {
        struct name_claim claim = claim_of(names, request, now_ns);

        if (strcmp(shown, granted) != 0)
            player->former = hold_if_available(names, player, claim, shown);
        player->current = hold_if_available(names, player, claim, granted);
    }
    holds = player && player->current && strcmp(player->current->claim.name, granted) == 0;
    pthread_mutex_unlock(&names->lock);
    return holds;
}

bool names_would_grant(struct names *names, const struct addr *client, const char *wanted)
{
    struct name_claim claim = { .client = *client };
    bool as_sent;

    names->rule->trim(claim.wanted, wanted);
    pthread_mutex_lock(&names->lock);
    choose_first_try(names, &claim);
    as_sent = strcmp(claim.name, wanted) == 0 && is_available(names, &claim);
    pthread_mutex_unlock(&names->lock);
    return as_sent;
}

void names_release(struct names *names, uint64_t session_id, uint64_t now_ns)
{
    struct player *player;

    pthread_mutex_lock(&names->lock);
    player = table_find(&names->players, &session_id);
    if (player)
        holds_release(names, player, now_ns);
    pthread_mutex_unlock(&names->lock);
}

size_t names_count(struct names *names)
{
    size_t count;

    pthread_mutex_lock(&names->lock);
    count = names->players.count;
    pthread_mutex_unlock(&names->lock);
    return count;
}
