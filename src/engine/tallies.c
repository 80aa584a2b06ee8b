#include "engine/tallies.h"

#include "base/saved.h"
#include "base/text.h"
#include "engine/links.h"

#include <stdlib.h>
#include <string.h>

struct link_tally *tallies_find(const struct shard *shard, const char *name)
{
    for (size_t i = 0; i < NAMED_LINKS_MAX && shard->tallies[i]; i++)
        if (strcmp(shard->tallies[i]->name, name) == 0)
            return shard->tallies[i];
    return NULL;
}

/* One that is free, or else of a link that a reload has removed. A spec has no more links. */
static struct link_tally **free_slot(struct shard *shard)
{
    struct link_tally **slot = shard->tallies;

    while (*slot && named_links_find(shard->spec->links, (*slot)->name))
        slot++;
    return slot;
}

struct link_tally *tallies_take(struct shard *shard, const char *name)
{
    struct link_tally *tally = tallies_find(shard, name);
    struct link_tally **slot;

    if (tally)
        return tally;
    slot = free_slot(shard);
    tally = *slot ? *slot : malloc(sizeof *tally);
    if (!tally)
        return NULL;
    SESSION_EACH (session, shard)
        if (session->links && session->links->named == tally)
            session->links->named = NULL;
    *tally = (struct link_tally){ 0 };
    text_copy(tally->name, sizeof tally->name, name);
    return *slot = tally;
}

void tallies_read(struct shard *shard, struct link_tally *out)
{
    const struct link_tally *tally = tallies_find(shard, out->name);

    if (!tally)
        return;
    *out = *tally;
    SESSION_EACH (session, shard) {
        if (!session->links || session->links->named != tally)
            continue;
        out->sessions += session->state == SESSION_LIVE;
        for (enum direction direction = UP; direction <= DOWN; direction++)
            out->traffic[direction].queued += links_queued(session, direction);
    }
}

void tallies_free(struct shard *shard)
{
    for (size_t i = 0; i < NAMED_LINKS_MAX; i++)
        free(shard->tallies[i]);
}

void tallies_keep(struct shard *shard, uint32_t number, struct saved *saved)
{
    for (size_t i = 0; i < NAMED_LINKS_MAX && saved_enter(saved, number, shard->tallies[i]); i++) {
        struct link_tally *tally = shard->tallies[i];

        if (!tally && !(tally = shard->tallies[i] = calloc(1, sizeof *tally))) {
            saved_fail_no_memory(saved);
        } else {
            saved_text(saved, 1, tally->name, sizeof tally->name);
            if (tallies_find(shard, tally->name) != tally)
                saved_fail(saved, "two links are named \"%s\"", tally->name);
            SAVED_UNSIGNED(saved, 2, tally->sessions_opened);
            for (size_t d = 0; d < DIRECTIONS; d++)
                traffic_keep(&tally->traffic[d], 3, saved);
        }
        saved_leave(saved);
    }
}
