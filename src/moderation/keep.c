#include "moderation/keep.h"

#include "base/text.h"
#include "moderation/names_holds.h"

#include <stdlib.h>

void level_keep(enum level *level, struct saved *saved, uint32_t number)
{
    char name[32];

    text_copy(name, sizeof name, level_name(*level) ? level_name(*level) : "");
    saved_text(saved, number, name, sizeof name);
    *level = level_named(name);
}

void name_list_keep(struct name_list *list, struct saved *saved, uint32_t number)
{
    const char *next = name_list_next(list, NULL);

    while (saved_enter(saved, number, next != NULL)) {
        char name[NAME_LIST_BYTES];

        text_copy(name, sizeof name, next ? next : "");
        saved_text(saved, 1, name, sizeof name);
        saved_leave(saved);
        if (saved->restoring)
            name_list_add(list, name);
        else
            next = name_list_next(list, next);
    }
}

void sanction_keep(struct sanction *sanction, int64_t time_ms_max, struct saved *saved)
{
    struct cidr *range = &sanction->range;

    SAVED_UP_TO(saved, 1, sanction->kind, SANCTION_MUTE);
    saved_bytes(saved, 2, range->ip.bytes, sizeof range->ip.bytes);
    SAVED_UP_TO(saved, 3, range->bits, IP_BITS);
    *range = cidr_of(&range->ip, range->bits);
    saved_text(saved, 4, sanction->route, sizeof sanction->route);
    saved_text(saved, 5, sanction->reason, sizeof sanction->reason);
    saved_text(saved, 6, sanction->by, sizeof sanction->by);
    sanction->at_ms = saved_signed(saved, 7, sanction->at_ms, 0, time_ms_max);
    sanction->until_ms = saved_signed(saved, 8, sanction->until_ms, 0, time_ms_max);
    saved_text(saved, 9, sanction->login, sizeof sanction->login);
    level_keep(&sanction->level, saved, 10);
    name_list_keep(&sanction->names, saved, 11);
    level_keep(&sanction->floor_level, saved, 12);
    sanction->floor_until_ms = saved_signed(saved, 13, sanction->floor_until_ms, 0, time_ms_max);
}

/* A hold, as it is saved. */
struct kept_hold {
    struct name_claim claim; /* Its `run` is 0 for one of ours. */
    uint64_t session_id;
    bool is_former;
    uint64_t expires_ns;
};

static void keep_hold(struct kept_hold *kept, struct saved *saved)
{
    struct name_claim *claim = &kept->claim;

    saved_text(saved, 1, claim->name, sizeof claim->name);
    saved_text(saved, 2, claim->wanted, sizeof claim->wanted);
    saved_addr(saved, 3, &claim->client);
    SAVED_INT64(saved, 4, claim->since_ms);
    saved_text(saved, 5, claim->route, sizeof claim->route);
    saved_text(saved, 6, claim->instance, sizeof claim->instance);
    SAVED_UNSIGNED(saved, 7, claim->run);
    SAVED_UNSIGNED(saved, 8, kept->session_id);
    SAVED_BOOL(saved, 9, kept->is_former);
    SAVED_UNSIGNED(saved, 10, kept->expires_ns);
    saved_bytes(saved, 11, claim->look.bytes, sizeof claim->look.bytes);
    saved_leave(saved);
}

static void save_hold(const struct names *names, const struct hold *hold, struct saved *saved)
{
    struct kept_hold kept = { hold->claim };

    if (hold->player) {
        kept.claim.run = 0;
        kept.session_id = hold->player->session_id;
        kept.is_former = hold == hold->player->former;
    } else {
        kept.expires_ns = timers_due(&names->expiries, &hold->expiry);
    }
    if (saved_enter(saved, 1, true))
        keep_hold(&kept, saved);
}

static struct player *restore_player(struct names *names, uint64_t session_id, struct saved *saved)
{
    struct player *player = holds_player(names, session_id);

    if (player)
        player->is_unconfirmed = true;
    else
        saved_fail(saved, "there is no room for its names");
    return player;
}

static void restore_hold(struct names *names, struct kept_hold *kept, struct saved *saved)
{
    struct name_claim *claim = &kept->claim;
    struct player *player;
    struct hold **place;

    claim->held = true;
    if (claim->run) {
        /* Without the bus, nothing would ever let another instance's name run out. */
        if (names->sharing.run && claim->run != names->sharing.run)
            names_learn(names, claim, kept->expires_ns, 0);
        return;
    }
    claim->run = names->sharing.run;
    player = restore_player(names, kept->session_id, saved);
    if (!player)
        return;
    place = kept->is_former ? &player->former : &player->current;
    if (*place)
        saved_fail(saved, "a session holds a name twice");
    else if (!(*place = hold_new(names, claim, player)))
        saved_fail_no_memory(saved);
}

static void keep_holds(struct names *names, struct saved *saved)
{
    for (struct name *name = NULL; !saved->restoring && (name = table_next(&names->names, name));)
        LIST_EACH_OF (struct hold, hold, &name->holds, node)
            save_hold(names, hold, saved);
    while (saved_enter(saved, 1, false)) {
        struct kept_hold kept = { 0 };

        keep_hold(&kept, saved);
        if (!saved->failed)
            restore_hold(names, &kept, saved);
    }
}

static void keep_client(struct client *client, struct saved *saved)
{
    saved_addr(saved, 1, &client->addr);
    saved_text(saved, 2, client->wanted, sizeof client->wanted);
    saved_text(saved, 3, client->granted, sizeof client->granted);
    SAVED_UP_TO(saved, 4, client->departed_ns, INT64_MAX);
    saved_leave(saved);
}

/* Those on their way to another server, who get the same name there. */
static void keep_departed(struct names *names, struct saved *saved)
{
    LIST_EACH_OF (struct client, client, &names->departed, departed)
        if (!saved->restoring && saved_enter(saved, 2, true))
            keep_client(client, saved);
    while (saved_enter(saved, 2, false)) {
        struct client kept = { 0 };
        struct client *client;

        keep_client(&kept, saved);
        if (table_find(&names->clients, &kept.addr) || !(client = malloc(sizeof *client)))
            continue;
        *client = kept;
        table_insert(&names->clients, client);
        list_append(&names->departed, &client->departed);
        names->departed_count++;
    }
}

/* No worker runs meanwhile, so it takes no lock. */
void names_keep(struct names *names, struct saved *saved)
{
    keep_holds(names, saved);
    keep_departed(names, saved);
}

void names_confirm(struct names *names, uint64_t session_id)
{
    struct player *player;

    pthread_mutex_lock(&names->lock);
    player = table_find(&names->players, &session_id);
    if (player)
        player->is_unconfirmed = false;
    pthread_mutex_unlock(&names->lock);
}

void names_release_unconfirmed(struct names *names, uint64_t now_ns)
{
    pthread_mutex_lock(&names->lock);
    for (struct player *player = table_next(&names->players, NULL), *next; player; player = next) {
        next = table_next(&names->players, player);
        if (player->is_unconfirmed)
            holds_release(names, player, now_ns);
    }
    pthread_mutex_unlock(&names->lock);
}
