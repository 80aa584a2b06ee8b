#include "engine/scarcity.h"

#include "engine/capacity.h"
#include "engine/lifecycle.h"

#include <stdlib.h>

/* Then the sockets may run out again, which shows how many there are by now. */
#define SCARCE_NS (10 * NS_PER_S)

/* The reserve is a share of all sockets. At its largest it is a batch of newcomers, twice. */
enum { RESERVE_SHARE = 8, RESERVE_MAX = 2 * INBOX_SLOTS };

static size_t all_unproven(const struct scarcity *scarcity)
{
    size_t count = 0;

    for (size_t i = 0; i < scarcity->holding_count; i++)
        count += scarcity->holdings[i].unproven;
    return count;
}

/* Two floods of a size would otherwise keep taking each other's sockets. */
static bool pays_for_itself(size_t own, size_t most)
{
    return own >= most || (own > FEW_HANDSHAKES && 2 * own >= most);
}

static struct shard *richest_shard(const struct holding *holding)
{
    struct shard *richest = NULL;

    LIST_EACH_OF (struct shard, shard, &holding->shards, in_holding)
        if (!richest || shard->unproven_count > richest->unproven_count)
            richest = shard;
    return richest;
}

static struct holding *paying_holding(struct holding *own)
{
    struct holding *richest = own;

    for (size_t i = 0; i < own->scarcity->holding_count; i++)
        if (own->scarcity->holdings[i].unproven > richest->unproven)
            richest = &own->scarcity->holdings[i];
    return pays_for_itself(own->unproven, richest->unproven) ? own : richest;
}

static bool is_own_to_pay(const struct shard *shard)
{
    const struct shard *richest = richest_shard(shard->holding);

    return !richest || pays_for_itself(shard->unproven_count, richest->unproven_count);
}

/* Returns whether it freed any. */
static bool shed(struct holding *holding)
{
    const struct scarcity *scarcity = holding->scarcity;
    struct shard *shard;
    size_t freed = 0;

    while (freed <= RESERVE_MAX && scarcity->sockets >= scarcity->target &&
           (freed == 0 || all_unproven(scarcity) > FEW_HANDSHAKES) &&
           (shard = richest_shard(holding))) {
        lifecycle_evict(CONTAINER_OF(list_first(&shard->unproven), struct session, unproven));
        freed++;
    }
    return freed > 0;
}

static void on_shed(struct chore *chore)
{
    shed(CONTAINER_OF(chore, struct holding, shed));
}

bool scarcity_init(struct scarcity *scarcity, struct worker *const *workers, size_t count)
{
    scarcity->holdings = calloc(count, sizeof *scarcity->holdings);
    if (!scarcity->holdings)
        return false;
    scarcity->holding_count = count;
    for (size_t i = 0; i < count; i++) {
        struct holding *holding = &scarcity->holdings[i];

        holding->scarcity = scarcity;
        holding->worker = workers[i];
        holding->shed.run = on_shed;
        list_init(&holding->shards);
    }
    return true;
}

void scarcity_fini(struct scarcity *scarcity)
{
    free(scarcity->holdings);
}

void scarcity_join(struct shard *shard)
{
    struct scarcity *scarcity = &shard->engine->scarcity;

    list_init(&shard->unproven);
    if (shard->spec->transport != TRANSPORT_SERVER)
        return;
    for (size_t i = 0; i < scarcity->holding_count; i++)
        if (scarcity->holdings[i].worker == shard->worker)
            shard->holding = &scarcity->holdings[i];
    scarcity->routes++;
}

void scarcity_leave(struct shard *shard)
{
    if (shard->holding)
        shard->engine->scarcity.routes--;
    shard->holding = NULL;
}

static void list_unproven(struct session *session)
{
    struct shard *shard = session->shard;

    list_append(&shard->unproven, &session->unproven);
    shard->holding->unproven++;
    if (shard->unproven_count++ == 0)
        list_append(&shard->holding->shards, &shard->in_holding);
}

static void unlist_unproven(struct session *session)
{
    struct shard *shard = session->shard;

    list_remove(&session->unproven);
    shard->holding->unproven--;
    if (--shard->unproven_count == 0)
        list_remove(&shard->in_holding);
}

void scarcity_file(struct session *session)
{
    struct scarcity *scarcity = &session->shard->engine->scarcity;
    bool is_unproven = session->connected && session->state == SESSION_LIVE && !session->proven;

    if (!session->shard->holding)
        return;
    if (session->connected && !session->holds_socket)
        scarcity->sockets++;
    else if (!session->connected && session->holds_socket)
        scarcity->sockets--;
    session->holds_socket = session->connected;
    if (is_unproven && !list_linked(&session->unproven))
        list_unproven(session);
    else if (!is_unproven && list_linked(&session->unproven))
        unlist_unproven(session);
}

static bool has_rivals(const struct shard *shard)
{
    return shard->holding && shard->engine->scarcity.routes > 1;
}

bool scarcity_admit(struct shard *shard)
{
    const struct scarcity *scarcity = &shard->engine->scarcity;
    struct holding *payer;

    if (shard->worker->now_ns >= scarcity->until_ns || !has_rivals(shard) ||
        scarcity->sockets < scarcity->target || all_unproven(scarcity) <= FEW_HANDSHAKES)
        return true;
    payer = paying_holding(shard->holding);
    if (payer != shard->holding)
        worker_post(payer->worker, &payer->shed);
    else if (is_own_to_pay(shard) && shard->unproven_count > FEW_HANDSHAKES)
        return false;
    else
        shed(payer);
    return true;
}

bool scarcity_relieve(struct shard *shard, bool for_query)
{
    struct scarcity *scarcity = &shard->engine->scarcity;
    size_t sockets = scarcity->sockets;
    size_t unproven = all_unproven(scarcity);
    size_t spare = unproven - MIN(unproven, FEW_HANDSHAKES);
    struct holding *payer;

    if (!has_rivals(shard))
        return false;
    scarcity->target = sockets - MIN(MIN(sockets / RESERVE_SHARE, RESERVE_MAX), spare);
    scarcity->until_ns = shard->worker->now_ns + SCARCE_NS;
    if (spare == 0 && for_query)
        return false;
    payer = paying_holding(shard->holding);
    if (payer != shard->holding) {
        worker_post(payer->worker, &payer->shed);
        return false;
    }
    return (spare > 0 || !is_own_to_pay(shard)) && shed(payer);
}
