#include "engine/tallies.h"

#include "base/text.h"
#include "engine/links.h"

#include <stdlib.h>
#include <string.h>

static struct link_tally *find(const struct shard *shard, const char *name)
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
    struct link_tally *tally = find(shard, name);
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

void tallies_read(struct shard *shard, const char *name, struct link_tally *out)
{
    const struct link_tally *tally = find(shard, name);

    *out = tally ? *tally : (struct link_tally){ 0 };
    text_copy(out->name, sizeof out->name, name);
    SESSION_EACH (session, shard) {
        if (!tally || !session->links || session->links->named != tally)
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
