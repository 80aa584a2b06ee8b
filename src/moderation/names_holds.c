#include "moderation/names_holds.h"

#include <stdlib.h>
#include <string.h>

/* Long enough to download a map on the way to the next server. */
#define RETURN_WITHIN_NS (120 * NS_PER_S)

enum { DEPARTED_MAX = 65536 };

struct name *holds_name(struct names *names, const struct look *look)
{
    struct name *name = table_find(&names->names, look);

    if (!name && (name = calloc(1, sizeof *name))) {
        name->look = *look;
        list_init(&name->holds);
        table_insert(&names->names, name);
    }
    return name;
}

void holds_drop_if_unused(struct names *names, struct name *name)
{
    if (!list_empty(&name->holds) || list_linked(&name->changed))
        return;
    table_remove(&names->names, name);
    free(name);
}

void holds_mark_changed(struct names *names, struct name *name)
{
    if (!names->sharing.wake || list_linked(&name->changed))
        return;
    if (list_empty(&names->changed))
        names->sharing.wake(names->sharing.arg);
    list_append(&names->changed, &name->changed);
}

void holds_forget_departed(struct names *names, uint64_t now_ns)
{
    LIST_EACH_OF (struct client, client, &names->departed, departed) {
        if (names->departed_count <= DEPARTED_MAX &&
            now_ns < client->departed_ns + RETURN_WITHIN_NS)
            break;
        list_remove(&client->departed);
        names->departed_count--;
        table_remove(&names->clients, client);
        free(client);
    }
}

static struct client *client_arrives(struct names *names, const struct addr *addr)
{
    struct client *client = table_find(&names->clients, addr);

    if (client && client->holds == 0) {
        list_remove(&client->departed);
        names->departed_count--;
    } else if (!client && (client = calloc(1, sizeof *client))) {
        client->addr = *addr;
        table_insert(&names->clients, client);
    }
    if (client)
        client->holds++;
    return client;
}

void holds_remember(struct client *client, const struct name_claim *claim)
{
    memcpy(client->wanted, claim->wanted, sizeof client->wanted);
    memcpy(client->granted, claim->name, sizeof client->granted);
}

struct hold *hold_new(struct names *names, const struct name_claim *claim, struct player *player)
{
    struct hold *hold = malloc(sizeof *hold);
    struct name *name = hold ? holds_name(names, &claim->look) : NULL;
    struct client *client = name ? client_arrives(names, &claim->client) : NULL;

    if (!client) {
        if (name)
            holds_drop_if_unused(names, name);
        free(hold);
        return NULL;
    }
    *hold = (struct hold){ .name = name, .client = client, .player = player, .claim = *claim };
    list_append(&name->holds, &hold->node);
    holds_remember(client, claim);
    if (player)
        holds_mark_changed(names, name);
    return hold;
}

void hold_free(struct names *names, struct hold *hold, uint64_t now_ns)
{
    if (!hold)
        return;
    list_remove(&hold->node);
    timers_set(&names->expiries, &hold->expiry, NEVER);
    if (hold->player)
        holds_mark_changed(names, hold->name);
    holds_drop_if_unused(names, hold->name);
    if (--hold->client->holds == 0) {
        hold->client->departed_ns = now_ns;
        list_append(&names->departed, &hold->client->departed);
        names->departed_count++;
        holds_forget_departed(names, now_ns);
    }
    free(hold);
}

struct player *holds_player(struct names *names, uint64_t session_id)
{
    struct player *player = table_find(&names->players, &session_id);

    if (!player && names->players.count < NAMES_MAX && (player = calloc(1, sizeof *player))) {
        player->session_id = session_id;
        table_insert(&names->players, player);
    }
    return player;
}

void holds_release(struct names *names, struct player *player, uint64_t now_ns)
{
    hold_free(names, player->former, now_ns);
    hold_free(names, player->current, now_ns);
    list_remove(&player->lost);
    table_remove(&names->players, player);
    free(player);
}
