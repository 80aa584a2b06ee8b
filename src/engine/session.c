#include "engine/session.h"

/* What is sent in one breath is no retry. */
#define BREATH_NS (500 * NS_PER_MS)

/* A server that has answered before may only be loading a map, so its players get longer. */
const struct patience session_patience = { 2 * NS_PER_S, 5 * NS_PER_S, NS_PER_S };

struct session *session_after(const struct shard *shard, const struct session *session)
{
    return list_item_after(&shard->by_age, session ? &session->by_age : &shard->by_age,
                           offsetof(struct session, by_age));
}

void session_end(struct session *session, enum ending ending, const char *detail)
{
    if (session->state != SESSION_LIVE)
        return;
    session->state = SESSION_ENDING;
    session->ending = (uint8_t)ending;
    session->end_detail = detail;
}

void session_forget(struct session *session)
{
    struct shard *shard = session->shard;

    if (!session->findable)
        return;
    table_remove(&shard->sessions, session);
    if (shard->engine->screen)
        shard->engine->screen->count_client(session, false);
    session->findable = false;
}

void session_find_backend(struct session *session)
{
    struct shard *shard = session->shard;

    session->backend = NULL;
    for (size_t i = 0; i < shard->backend_count && !session->backend; i++) {
        struct addr server = shard_server_for(shard->backends[i], &session->view.peer);

        if (addr_equal(&server, &session->server))
            session->backend = shard->backends[i];
    }
}

void session_collect(struct session *session)
{
    if (session->flows)
        session->shard->engine->offload->collect(session);
}

void session_needs_changed(struct session *session)
{
    if (session->flows)
        session->shard->engine->offload->needs_changed(session);
}

void session_await_answer(struct session *session, uint64_t sent_ns)
{
    if (!session->waiting_ns)
        session->waiting_ns = sent_ns;
    else if (session->retried_ns <= session->waiting_ns &&
             sent_ns >= session->waiting_ns + BREATH_NS)
        session->retried_ns = sent_ns;
}

static bool has_waited(const struct session *session, const struct patience *patience)
{
    uint64_t limit_ns =
        session->counts[DOWN].received ? patience->later_answer_ns : patience->first_answer_ns;

    return session->waiting_ns && session->shard->worker->now_ns - session->waiting_ns >= limit_ns;
}

bool session_is_unanswered(const struct session *session)
{
    return has_waited(session, &session_patience);
}

bool session_retries_in_vain(const struct session *session, const struct patience *patience)
{
    return has_waited(session, patience) && session->retried_ns > session->waiting_ns &&
           session->shard->worker->now_ns - session->retried_ns >= patience->retry_answer_ns;
}

bool session_is_superseded(const struct session *session)
{
    const struct pool *pool = session->backend ? &session->backend->pool : NULL;

    return !pool || pool->enabled != session->pooled ||
           (session->pooled && !cidr_contains(&pool->range, &session->view.source.ip));
}
