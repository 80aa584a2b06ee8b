#include "engine/events.h"

#include "engine/admission.h"
#include "engine/call.h"
#include "engine/lifecycle.h"
#include "engine/path.h"
#include "engine/probing.h"

/* Whether the client of a lingering session is to be a newcomer again. */
static bool starts_afresh(struct session *session, const uint8_t *data, size_t len)
{
    const struct protocol *protocol = session->shard->protocol;
    struct call call = call_for_session(session);
    bool afresh = protocol->after_end && protocol->after_end(&call.ctx, data, len);

    call_finish(&call);
    session->active_ns = session->shard->worker->now_ns;
    return afresh;
}

static bool is_intercepted(struct shard *shard, const struct peer *peer, const uint8_t *data,
                           size_t len)
{
    struct call call = call_for_shard(shard, peer);
    enum drop drop = shard->protocol->intercept(&call.ctx, data, len);

    if (drop == DROP_NONE)
        return false;
    observe_rejected(shard, UP, peer, data, len, drop);
    call_finish(&call);
    return true;
}

void engine_receive_up(struct shard *shard, const struct peer *peer, const uint8_t *data,
                       size_t len, struct marks marks)
{
    struct session *session = table_find(&shard->sessions, peer);

    observe_wire(shard, session, peer, UP, data, len);
    if (!session && shard->engine->screen)
        strangers_note(&shard->strangers, peer);
    if (shard->view.intercepts && is_intercepted(shard, peer, data, len))
        return;
    if (session && session->state != SESSION_LIVE && starts_afresh(session, data, len)) {
        session_forget(session);
        lifecycle_settle(session);
        session = NULL;
    }
    if (!session && !(session = admission_admit(shard, peer, data, len)))
        return;
    path_receive(session, UP, data, len, marks);
    lifecycle_settle(session);
}

void engine_receive_down(struct session *session, const uint8_t *data, size_t len,
                         struct marks marks)
{
    path_receive(session, DOWN, data, len, marks);
    lifecycle_settle(session);
}

void engine_receive_first_down(struct shard *shard, const struct peer *peer, const uint8_t *data,
                               size_t len, struct marks marks)
{
    struct session *session = admission_admit(shard, peer, data, len);

    if (session)
        engine_receive_down(session, data, len, marks);
}

void engine_receive_answer(struct backend *backend, const uint8_t *data, size_t len)
{
    struct shard *shard = backend->shard;

    shard->traffic[DOWN].received++;
    shard->traffic[DOWN].received_bytes += len;
    shard->traffic[DOWN].dropped[DROP_ABSORBED]++;
    probing_receive(backend, data, len);
}

void engine_end_session(struct session *session, enum ending ending, const char *detail)
{
    session_end(session, ending, detail);
    lifecycle_settle(session);
}

void engine_discard_session(struct session *session, enum ending ending, const char *detail)
{
    session_end(session, ending, detail);
    lifecycle_discard(session);
}

static bool is_selected(const struct session *session, const struct selector *selector)
{
    return (!selector->session_id || selector->session_id == session->view.id) &&
           (!selector->has_range || span_contains(&selector->range, &session->view.peer.addr.ip));
}

size_t engine_visit(struct shard *shard, const struct selector *selector, session_visit *visit,
                    void *arg)
{
    size_t found = 0;

    SESSION_EACH (session, shard) {
        if (session->state != SESSION_LIVE || (selector && !is_selected(session, selector)))
            continue;
        found++;
        visit(session, arg);
        lifecycle_settle(session);
        if (selector && selector->session_id)
            break;
    }
    return found;
}
