#include "engine/failover.h"

#include "base/log.h"
#include "engine/call.h"

/* A server that falls again within this time of its return flaps. */
#define STEADY_NS (300 * NS_PER_S)
#define FIRST_HOLD_NS (15 * NS_PER_S)
#define FIRST_TRIAL_NS (5 * NS_PER_S)
#define TRIAL_INTERVAL_MAX_NS (30 * NS_PER_S)

enum { HOLD_DOUBLINGS_MAX = 4 };

static uint64_t hold_ns(const struct backend *backend)
{
    return backend->falls < 2 ? 0 : FIRST_HOLD_NS << MIN(backend->falls - 2, HOLD_DOUBLINGS_MAX);
}

bool failover_holds_back(const struct backend *backend)
{
    return backend->health == HEALTH_UP &&
           backend->shard->worker->now_ns < backend->rose_ns + hold_ns(backend);
}

void failover_note_health(struct backend *backend, enum health was)
{
    struct shard *shard = backend->shard;
    uint64_t now_ns = shard->worker->now_ns;
    bool up = backend->health == HEALTH_UP;
    bool held;

    if (up) {
        backend->rose_ns = now_ns;
    } else {
        if (was == HEALTH_UP)
            backend->falls = now_ns - backend->rose_ns < STEADY_NS ? backend->falls + 1 : 1;
        backend->fell_ns = now_ns;
        backend->trial_ns = now_ns + FIRST_TRIAL_NS;
        shard_review_now(shard);
    }
    held = failover_holds_back(backend);
    log_at(up ? LOG_INFO : LOG_WARN, up ? "server is up" : "server is down",
           FIELD_ADDR("server", &backend->addr), FIELD_TEXT("route", shard->spec->name),
           held ? FIELD_COUNT("held_back_seconds", hold_ns(backend) / NS_PER_S) : FIELD_END);
    observe_backend(backend);
    failover_choose(shard);
}

/* With all of them down, a change would only disturb. */
static struct backend *best_of(const struct shard *shard)
{
    struct backend *held = NULL;

    for (size_t i = 0; i < shard->backend_count; i++) {
        struct backend *backend = shard->backends[i];

        if (failover_holds_back(backend))
            held = held ? held : backend;
        else if (backend->health != HEALTH_DOWN)
            return backend;
    }
    return held ? held : shard->backend;
}

void failover_choose(struct shard *shard)
{
    struct backend *best = best_of(shard);

    if (best == shard->backend || shard->stop_by_ns)
        return;
    log_at(best == shard->backends[0] ? LOG_INFO : LOG_WARN, "new sessions go to another server",
           FIELD_ADDR("server", &best->addr), FIELD_ADDR("was", &shard->backend->addr),
           FIELD_TEXT("route", shard->spec->name));
    shard_use_backend(shard, best);
    SESSION_EACH (session, shard)
        session_needs_changed(session);
    call_route(shard, shard->protocol->route_changed);
}

struct backend *failover_for_newcomer(struct shard *shard)
{
    uint64_t now_ns = shard->worker->now_ns;

    if (shard->backend_count == 1 || shard_trusts_probes(shard))
        return shard->backend;
    for (size_t i = 0; i < shard->backend_count; i++) {
        struct backend *backend = shard->backends[i];

        if (backend == shard->backend && backend->health != HEALTH_DOWN)
            break;
        if (backend->health == HEALTH_DOWN && now_ns >= backend->trial_ns) {
            backend->trial_ns = now_ns + MIN(now_ns - backend->fell_ns, TRIAL_INTERVAL_MAX_NS);
            return backend;
        }
    }
    return shard->backend;
}

bool failover_is_owed(const struct session *session)
{
    /* Several sessions bear each other out, so each need not wait as long. */
    static const struct patience brief = { 3 * NS_PER_S, 3 * NS_PER_S, 500 * NS_PER_MS };

    return session->backend && session_retries_in_vain(session, &brief) &&
           session->active_ns > session->backend->heard_ns;
}

/* Anyone can send a quiet server what it ignores, or write to a closed port of its range. */
static bool is_surely_down(const struct backend *backend)
{
    return shard_trusts_probes(backend->shard) ||
           (backend->refused_ns > backend->heard_ns && backend->shard->spec->port_count == 1);
}

static bool has_lost_its_server(const struct session *session)
{
    if (session->born_ns > session->backend->fell_ns)
        return session_is_unanswered(session);
    return is_surely_down(session->backend) || session->counts[DOWN].received == 0 ||
           failover_is_owed(session);
}

bool failover_abandons(const struct session *session)
{
    const struct shard *shard = session->shard;
    const struct backend *backend = session->backend;

    if (!backend || backend->health != HEALTH_DOWN || shard->backend_count == 1)
        return false;
    if (shard->backend->health != HEALTH_DOWN)
        return has_lost_its_server(session);
    /* Only a newcomer can find out which one has come back. */
    return !shard_trusts_probes(shard) && session_retries_in_vain(session, &session_patience);
}
