#include "model/names.h"

#include "base/list.h"
#include "base/random.h"
#include "base/table.h"
#include "base/timers.h"
#include "model/names_rule.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Long enough to download a map on the way to the next server. */
#define RETURN_WITHIN_NS (120 * NS_PER_S)

enum {
    DEPARTED_MAX = 65536,
    /* Past this many namesakes the search jumps ahead, so that the mutex is never held long. */
    NUMBERS_IN_ORDER = 1000,
    NUMBERS_AT_RANDOM = 9000000,
};

struct name {
    struct table_node node;
    struct look look;
    struct list holds;
    struct list changed; /* Keeps a name without holds alive until the others are told. */
};

/* What an address was last given. It outlives the holds for a while, but reserves nothing. */
struct client {
    struct table_node node;
    struct addr addr;
    char wanted[GAME_NAME_MAX + 1];
    char granted[GAME_NAME_MAX + 1];
    size_t holds;
    struct list departed;
    uint64_t departed_ns;
};

/* A name has several holds while a player's old session lingers, or two instances disagree. */
struct hold {
    struct list node;
    struct name *name;
    struct client *client;
    struct player *player; /* NULL for another instance's. */
    struct name_claim claim;
    struct timer expiry;
};

struct player {
    struct table_node node;
    uint64_t session_id;
    struct hold *current; /* NULL once lost. */
    struct hold *former;  /* What the server has, if it ignored the rename. */
    struct list lost;
};

struct names {
    pthread_mutex_t lock;
    struct table names;
    struct table clients;
    struct table players;
    struct list departed;
    size_t departed_count;
    struct name_sharing sharing;
    struct list changed;
    struct list lost;
    struct timers expiries; /* One for each of the other instances' holds. */
};

struct names *names_new(void)
{
    struct names *names = calloc(1, sizeof *names);

    if (!names)
        return NULL;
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

static void free_items(struct table *table)
{
    for (void *item = table_next(table, NULL), *next; item; item = next) {
        next = table_next(table, item);
        free(item);
    }
    table_fini(table);
}

static struct hold *hold_of(struct list *node)
{
    return CONTAINER_OF(node, struct hold, node);
}

void names_free(struct names *names)
{
    if (!names)
        return;
    for (struct name *name = NULL; (name = table_next(&names->names, name));)
        LIST_EACH (node, &name->holds)
            free(hold_of(node));
    free_items(&names->names);
    free_items(&names->clients);
    free_items(&names->players);
    timers_fini(&names->expiries);
    pthread_mutex_destroy(&names->lock);
    free(names);
}

static struct name *name_for(struct names *names, const struct look *look)
{
    struct name *name = table_find(&names->names, look);

    if (!name && (name = calloc(1, sizeof *name))) {
        name->look = *look;
        list_init(&name->holds);
        table_insert(&names->names, name);
    }
    return name;
}

static void drop_if_unused(struct names *names, struct name *name)
{
    if (!list_empty(&name->holds) || list_linked(&name->changed))
        return;
    table_remove(&names->names, name);
    free(name);
}

static void mark_changed(struct names *names, struct name *name)
{
    if (!names->sharing.wake || list_linked(&name->changed))
        return;
    if (list_empty(&names->changed))
        names->sharing.wake(names->sharing.arg);
    list_append(&names->changed, &name->changed);
}

static void forget_departed(struct names *names, uint64_t now_ns)
{
    LIST_EACH (node, &names->departed) {
        struct client *client = CONTAINER_OF(node, struct client, departed);

        if (names->departed_count <= DEPARTED_MAX &&
            now_ns < client->departed_ns + RETURN_WITHIN_NS)
            break;
        list_remove(node);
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

static void remember(struct client *client, const struct name_claim *claim)
{
    memcpy(client->wanted, claim->wanted, sizeof client->wanted);
    memcpy(client->granted, claim->name, sizeof client->granted);
}

static struct hold *hold_new(struct names *names, const struct name_claim *claim,
                             struct player *player)
{
    struct hold *hold = malloc(sizeof *hold);
    struct name *name = hold ? name_for(names, &claim->look) : NULL;
    struct client *client = name ? client_arrives(names, &claim->client) : NULL;

    if (!client) {
        if (name)
            drop_if_unused(names, name);
        free(hold);
        return NULL;
    }
    *hold = (struct hold){ .name = name, .client = client, .player = player, .claim = *claim };
    list_append(&name->holds, &hold->node);
    remember(client, claim);
    if (player)
        mark_changed(names, name);
    return hold;
}

static void hold_free(struct names *names, struct hold *hold, uint64_t now_ns)
{
    if (!hold)
        return;
    list_remove(&hold->node);
    timers_set(&names->expiries, &hold->expiry, NEVER);
    if (hold->player)
        mark_changed(names, hold->name);
    drop_if_unused(names, hold->name);
    if (--hold->client->holds == 0) {
        hold->client->departed_ns = now_ns;
        list_append(&names->departed, &hold->client->departed);
        names->departed_count++;
        forget_departed(names, now_ns);
    }
    free(hold);
}

/* Sets claim->look too. */
static bool is_available(const struct names *names, struct name_claim *claim)
{
    struct name *name;

    if (!name_is_allowed(claim->name))
        return false;
    claim->look = confusable_look(claim->name);
    name = table_find(&names->names, &claim->look);
    if (name)
        LIST_EACH (node, &name->holds)
            if (!addr_equal(&hold_of(node)->claim.client, &claim->client))
                return false;
    return true;
}

static void choose_name(const struct names *names, uint64_t session_id, struct name_claim *claim)
{
    const struct client *client = table_find(&names->clients, &claim->client);

    if (client && strcmp(client->wanted, claim->wanted) == 0) {
        memcpy(claim->name, client->granted, sizeof claim->name);
        if (is_available(names, claim))
            return;
    }
    memcpy(claim->name, claim->wanted, sizeof claim->name);
    for (uint32_t number = 1; !is_available(names, claim); number++) {
        if (number == NUMBERS_IN_ORDER)
            number += (uint32_t)(random_mix(names->sharing.run, session_id) % NUMBERS_AT_RANDOM);
        name_number(claim->name, claim->wanted, number);
    }
}

static struct player *player_for(struct names *names, uint64_t session_id)
{
    struct player *player = table_find(&names->players, &session_id);

    if (!player && names->players.count < NAMES_MAX && (player = calloc(1, sizeof *player))) {
        player->session_id = session_id;
        table_insert(&names->players, player);
    }
    return player;
}

static bool grant(struct names *names, struct player *player, const struct name_request *request,
                  uint64_t now_ns)
{
    struct name_claim claim = {
        .run = names->sharing.run,
        .held = true,
        .client = request->client,
        .since_ms = (int64_t)(now_ns / NS_PER_MS) + names->sharing.unix_offset_ms,
    };

    name_trim(claim.wanted, request->wanted);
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
    forget_departed(names, now_ns);
    player = player_for(names, request->session_id);
    ok = player && grant(names, player, request, now_ns);
    if (ok)
        memcpy(granted, player->current->claim.name, GAME_NAME_MAX + 1);
    pthread_mutex_unlock(&names->lock);
    return ok;
}

void names_release(struct names *names, uint64_t session_id, uint64_t now_ns)
{
    struct player *player;

    pthread_mutex_lock(&names->lock);
    player = table_find(&names->players, &session_id);
    if (player) {
        hold_free(names, player->former, now_ns);
        hold_free(names, player->current, now_ns);
        list_remove(&player->lost);
        table_remove(&names->players, player);
        free(player);
    }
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

void names_share(struct names *names, const struct name_sharing *sharing)
{
    names->sharing = *sharing;
}

/* The oldest, which is the one that the other instances hear of. */
static struct hold *hold_by_run(struct name *name, uint64_t run)
{
    if (name)
        LIST_EACH (node, &name->holds)
            if (hold_of(node)->claim.run == run)
                return hold_of(node);
    return NULL;
}

bool names_take_change(struct names *names, struct name_claim *out)
{
    struct list *node;

    pthread_mutex_lock(&names->lock);
    node = list_first(&names->changed);
    if (node) {
        struct name *name = CONTAINER_OF(node, struct name, changed);
        const struct hold *hold = hold_by_run(name, names->sharing.run);

        *out = hold ? hold->claim : (struct name_claim){ name->look, names->sharing.run };
        list_remove(node);
        drop_if_unused(names, name);
    }
    pthread_mutex_unlock(&names->lock);
    return node != NULL;
}

void names_announce(struct names *names)
{
    pthread_mutex_lock(&names->lock);
    for (struct name *name = NULL; (name = table_next(&names->names, name));)
        if (hold_by_run(name, names->sharing.run))
            mark_changed(names, name);
    pthread_mutex_unlock(&names->lock);
}

/* Both instances compare the same two claims, so exactly one of them gives way. */
static bool beats(const struct name_claim *theirs, const struct name_claim *ours)
{
    if (addr_equal(&theirs->client, &ours->client))
        return false;
    return theirs->since_ms != ours->since_ms ? theirs->since_ms < ours->since_ms
                                              : theirs->run < ours->run;
}

static void give_way(struct names *names, struct name *name, uint64_t now_ns)
{
    for (struct hold *hold; (hold = hold_by_run(name, names->sharing.run));) {
        struct player *player = hold->player;

        if (hold == player->former) {
            player->former = NULL;
        } else {
            player->current = NULL;
            list_remove(&player->lost);
            list_append(&names->lost, &player->lost);
        }
        hold_free(names, hold, now_ns);
    }
}

static bool learn_own(struct names *names, const struct name_claim *claim)
{
    struct name *name = table_find(&names->names, &claim->look);

    if ((hold_by_run(name, claim->run) != NULL) == claim->held)
        return true;
    name = name_for(names, &claim->look);
    if (name)
        mark_changed(names, name);
    return name != NULL;
}

static bool learn_other(struct names *names, const struct name_claim *claim, uint64_t expires_ns,
                        uint64_t now_ns)
{
    struct hold *hold = hold_by_run(table_find(&names->names, &claim->look), claim->run);
    const struct hold *ours;

    if (!claim->held || (hold && !addr_equal(&hold->claim.client, &claim->client))) {
        hold_free(names, hold, now_ns);
        hold = NULL;
    }
    if (!claim->held)
        return true;
    if (!hold && (names->expiries.count >= NAMES_MAX ||
                  !timers_reserve(&names->expiries, names->expiries.count + 1) ||
                  !(hold = hold_new(names, claim, NULL))))
        return false;
    if (strcmp(hold->claim.wanted, claim->wanted) != 0)
        remember(hold->client, claim);
    hold->claim = *claim;
    timers_set(&names->expiries, &hold->expiry, expires_ns);
    ours = hold_by_run(hold->name, names->sharing.run);
    if (ours && beats(claim, &ours->claim))
        give_way(names, hold->name, now_ns);
    return true;
}

bool names_learn(struct names *names, const struct name_claim *claim, uint64_t expires_ns,
                 uint64_t now_ns)
{
    bool ok;

    pthread_mutex_lock(&names->lock);
    ok = claim->run == names->sharing.run ? learn_own(names, claim)
                                          : learn_other(names, claim, expires_ns, now_ns);
    pthread_mutex_unlock(&names->lock);
    return ok;
}

void names_doubt(struct names *names, uint64_t expires_ns)
{
    pthread_mutex_lock(&names->lock);
    for (struct name *name = NULL; (name = table_next(&names->names, name));)
        LIST_EACH (node, &name->holds)
            if (!hold_of(node)->player)
                timers_set(&names->expiries, &hold_of(node)->expiry, expires_ns);
    pthread_mutex_unlock(&names->lock);
}

void names_expire(struct names *names, uint64_t now_ns)
{
    pthread_mutex_lock(&names->lock);
    for (struct timer *timer; (timer = timers_take(&names->expiries, now_ns));)
        hold_free(names, CONTAINER_OF(timer, struct hold, expiry), now_ns);
    forget_departed(names, now_ns);
    pthread_mutex_unlock(&names->lock);
}

bool names_take_lost(struct names *names, uint64_t *session_id)
{
    struct list *node;

    pthread_mutex_lock(&names->lock);
    node = list_first(&names->lost);
    if (node) {
        *session_id = CONTAINER_OF(node, struct player, lost)->session_id;
        list_remove(node);
    }
    pthread_mutex_unlock(&names->lock);
    return node != NULL;
}
