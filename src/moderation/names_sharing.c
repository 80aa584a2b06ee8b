#include "moderation/names_sharing.h"

#include "moderation/names_holds.h"

#include <string.h>

void names_share(struct names *names, const struct name_sharing *sharing)
{
    names->sharing = *sharing;
}

/* The oldest, which is the one that the other instances hear of. */
static struct hold *hold_by_run(struct name *name, uint64_t run)
{
    if (name)
        LIST_EACH_OF (struct hold, hold, &name->holds, node)
            if (hold->claim.run == run)
                return hold;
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
        holds_drop_if_unused(names, name);
    }
    pthread_mutex_unlock(&names->lock);
    return node != NULL;
}

void names_announce(struct names *names)
{
    pthread_mutex_lock(&names->lock);
    for (struct name *name = NULL; (name = table_next(&names->names, name));)
        if (hold_by_run(name, names->sharing.run))
            holds_mark_changed(names, name);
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
    name = holds_name(names, &claim->look);
    if (name)
        holds_mark_changed(names, name);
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
        holds_remember(hold->client, claim);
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
        LIST_EACH_OF (struct hold, hold, &name->holds, node)
            if (!hold->player)
                timers_set(&names->expiries, &hold->expiry, expires_ns);
    pthread_mutex_unlock(&names->lock);
}

void names_expire(struct names *names, uint64_t now_ns)
{
    pthread_mutex_lock(&names->lock);
    for (struct timer *timer; (timer = timers_take(&names->expiries, now_ns));)
        hold_free(names, CONTAINER_OF(timer, struct hold, expiry), now_ns);
    holds_forget_departed(names, now_ns);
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

void names_each_other(struct names *names, void (*visit)(void *arg, const struct name_claim *claim),
                      void *arg)
{
    pthread_mutex_lock(&names->lock);
    for (struct name *name = NULL; (name = table_next(&names->names, name));)
        LIST_EACH_OF (struct hold, hold, &name->holds, node)
            if (!hold->player)
                visit(arg, &hold->claim);
    pthread_mutex_unlock(&names->lock);
}
