#include "engine/capacity.h"

#include <stdlib.h>

#define SURVEY_INTERVAL_NS (200 * NS_PER_MS)
/* Players who are sent together count as on their way for this long, one after the other. */
#define ARRIVAL_NS (100 * NS_PER_MS)

/* Sessions bound their number. */
struct source_prefix {
    struct table_node node;
    struct ip ip;
    uint32_t sessions; /* Of any trust, so that a proof needs no memory. */
    uint32_t proven_count;
    uint32_t unanswered_count;
    struct list unanswered; /* Oldest first. */
};

bool capacity_init(struct shard *shard)
{
    for (size_t i = 0; i < EVICTABLE_KINDS; i++)
        list_init(&shard->evictable[i]);
    return TABLE_INIT(&shard->source_prefixes, struct source_prefix, node, ip);
}

void capacity_fini(struct shard *shard)
{
    table_fini(&shard->source_prefixes);
}

static struct source_prefix *source_prefix_of(const struct shard *shard, const struct peer *peer)
{
    struct ip ip = ip_source_prefix(&peer->addr.ip);

    return table_find(&shard->source_prefixes, &ip);
}

bool capacity_prefix_is_full(const struct shard *shard, const struct peer *peer)
{
    uint32_t cap = shard->spec->max_sessions_per_ip;
    const struct source_prefix *prefix = cap ? source_prefix_of(shard, peer) : NULL;

    return prefix && prefix->proven_count >= cap;
}

struct session *capacity_prefix_victim(const struct shard *shard, const struct peer *peer)
{
    uint32_t cap = shard->spec->max_sessions_per_ip;
    const struct source_prefix *prefix = cap ? source_prefix_of(shard, peer) : NULL;
    struct list *oldest = prefix && prefix->proven_count + prefix->unanswered_count >= cap
                              ? list_first(&prefix->unanswered)
                              : NULL;

    return oldest ? CONTAINER_OF(oldest, struct session, in_prefix) : NULL;
}

static bool count_in(struct session *session)
{
    struct source_prefix *prefix = source_prefix_of(session->shard, &session->view.peer);

    if (!prefix) {
        prefix = calloc(1, sizeof *prefix);
        if (!prefix)
            return false;
        prefix->ip = ip_source_prefix(&session->view.peer.addr.ip);
        list_init(&prefix->unanswered);
        table_insert(&session->shard->source_prefixes, prefix);
    }
    prefix->sessions++;
    session->counted = true;
    return true;
}

static void give_up_place(struct source_prefix *prefix, struct session *session)
{
    prefix->proven_count -= session->counted_proven;
    prefix->unanswered_count -= list_linked(&session->in_prefix);
    session->counted_proven = false;
    list_remove(&session->in_prefix);
}

/* A handshake takes none: it lasts a client's round trip, in which forged ones would push it out.
 */
static void take_place(struct session *session)
{
    struct source_prefix *prefix = source_prefix_of(session->shard, &session->view.peer);

    give_up_place(prefix, session);
    if (session->proven) {
        session->counted_proven = true;
        prefix->proven_count++;
    } else if (session->listed_trust == TRUST_UNKNOWN) {
        list_append(&prefix->unanswered, &session->in_prefix);
        prefix->unanswered_count++;
    }
}

static void count_out(struct session *session)
{
    struct source_prefix *prefix =
        session->counted ? source_prefix_of(session->shard, &session->view.peer) : NULL;

    if (!prefix)
        return;
    session->counted = false;
    give_up_place(prefix, session);
    if (--prefix->sessions == 0) {
        table_remove(&session->shard->source_prefixes, prefix);
        free(prefix);
    }
}

static bool should_count(const struct session *session)
{
    return session->shard->spec->max_sessions_per_ip && session->state == SESSION_LIVE;
}

static void unlist_evictable(struct session *session)
{
    if (list_linked(&session->evictable))
        session->shard->evictable_count[session->evictable_as]--;
    list_remove(&session->evictable);
}

static void list_evictable(struct session *session, enum evictable evictable)
{
    session->evictable_as = (uint8_t)evictable;
    session->shard->evictable_count[evictable]++;
    list_append(&session->shard->evictable[evictable], &session->evictable);
}

enum drop capacity_list(struct session *session)
{
    struct shard *shard = session->shard;

    unlist_evictable(session);
    if (session->state != SESSION_LIVE)
        list_evictable(session, EVICT_ENDED);
    else if (session->listed_trust == TRUST_QUERY)
        list_evictable(session, EVICT_QUERY);
    else if (session->listed_trust == TRUST_HANDSHAKE)
        list_evictable(session, EVICT_HANDSHAKE);

    if (!should_count(session)) {
        count_out(session);
        return DROP_NONE;
    }
    if (!session->counted && !count_in(session))
        return DROP_NO_MEMORY;
    if (session->listed_trust >= TRUST_UNKNOWN && !session->counted_proven &&
        capacity_prefix_is_full(shard, &session->view.peer))
        return DROP_IP_CAP;
    take_place(session);
    return DROP_NONE;
}

void capacity_unlist(struct session *session)
{
    unlist_evictable(session);
    count_out(session);
}

void capacity_recount(struct session *session)
{
    if (should_count(session) && !session->counted && count_in(session))
        take_place(session);
}

static bool is_unanswered(const struct session *session)
{
    return session->view.trust == TRUST_UNKNOWN && session_is_unanswered(session);
}

static struct session *first_evictable(const struct shard *shard, enum evictable evictable)
{
    struct list *node = list_first(&shard->evictable[evictable]);

    return node ? CONTAINER_OF(node, struct session, evictable) : NULL;
}

/* Only a full route is surveyed, and seldom, so relaying keeps no list in order for this. */
static struct session *find_unanswered(struct shard *shard)
{
    struct session *session;

    if (shard->worker->now_ns >= shard->next_survey_ns) {
        shard->next_survey_ns = shard->worker->now_ns + SURVEY_INTERVAL_NS;
        SESSION_EACH (each, shard)
            if (!list_linked(&each->evictable) && is_unanswered(each))
                list_evictable(each, EVICT_UNANSWERED);
    }
    while ((session = first_evictable(shard, EVICT_UNANSWERED)) && !is_unanswered(session))
        unlist_evictable(session);
    return session;
}

struct session *capacity_victim(struct shard *shard, enum trust newcomer, bool for_socket)
{
    struct session *session = for_socket ? NULL : first_evictable(shard, EVICT_ENDED);

    /* Whichever kind has more gives way, so that a flood of one cannot shut out the other. */
    if (!session && shard->evictable_count[EVICT_HANDSHAKE] >
                        MAX(shard->evictable_count[EVICT_QUERY], FEW_HANDSHAKES))
        session = first_evictable(shard, EVICT_HANDSHAKE);
    if (!session)
        session = first_evictable(shard, EVICT_QUERY);
    if (!session)
        session = find_unanswered(shard);
    if (!session && newcomer != TRUST_QUERY)
        session = first_evictable(shard, EVICT_HANDSHAKE);
    return session;
}

static size_t room_of(const struct shard *shard)
{
    size_t staying = shard->session_count;

    for (size_t i = 0; i < EVICTABLE_KINDS; i++)
        staying -= MIN(staying, shard->evictable_count[i]);
    return shard->spec->max_sessions - MIN(staying, shard->spec->max_sessions);
}

enum obstacle capacity_expect(struct shard *shard, const struct ip *client)
{
    struct rate places = { room_of(shard), ARRIVAL_NS };

    if (shard->view.draining)
        return OBSTACLE_DRAINING;
    if (capacity_prefix_is_full(shard, &(struct peer){ .addr.ip = *client }))
        return OBSTACLE_IP_CAP;
    if (shard->view.knows_server_room)
        places.burst = MIN(places.burst, shard->view.server_room);
    return bucket_take(&shard->arrivals, places, 1, shard->worker->now_ns) ? OBSTACLE_NONE
                                                                           : OBSTACLE_FULL;
}
