#include "transports/server/dialler.h"

#include "base/file.h"
#include "base/log.h"
#include "base/saved.h"
#include "engine/events.h"
#include "engine/probing.h"
#include "transports/server/sending.h"
#include "transports/server/upstream.h"

#include <errno.h>

#define STALE_CHECK_NS (250 * NS_PER_MS)

static void on_answer(struct watch *watch)
{
    struct dialler *dialler = CONTAINER_OF(watch, struct dialler, watch);
    struct shard *shard = dialler->backend->shard;
    struct inbox *inbox = &shard->worker->inbox;

    /* The slot is another server's by now. */
    if (!addr_equal(&dialler->dialled, &dialler->backend->addr)) {
        dialler_close(dialler);
        return;
    }
    if (inbox_read_connected(inbox, watch->fd, 1) < 0) {
        shard->traffic[UP].bounced += errno != EAGAIN;
        if (errno == ECONNREFUSED && shard_watches_servers(shard))
            probing_refused(dialler->backend);
        return;
    }
    worker_read_clock(shard->worker);
    dialler->unanswered_since_ns = 0;
    dialler->answered = true;
    engine_receive_answer(dialler->backend, inbox->slots[0], inbox->lengths[0]);
}

static void on_side(struct watch *watch)
{
    struct dialler *dialler = CONTAINER_OF(watch, struct dialler, side.watch);
    struct shard *shard = dialler->backend->shard;
    const struct inbox *inbox = &shard->worker->inbox;
    int count;

    if (!addr_equal(&dialler->dialled, &dialler->backend->addr)) {
        dialler_close(dialler);
        return;
    }
    count = side_read(&dialler->side, shard);
    for (int slot = 0; slot < count; slot++) {
        if (!side_accepts(shard, slot))
            continue;
        dialler->unanswered_since_ns = 0;
        dialler->answered = true;
        engine_receive_answer(dialler->backend, inbox->slots[slot], inbox->lengths[slot]);
    }
}

void dialler_init(struct dialler *dialler, struct backend *backend)
{
    *dialler = (struct dialler){ backend, { -1, on_answer }, .side.watch = { -1, on_side } };
}

void dialler_close(struct dialler *dialler)
{
    side_close_counted(dialler->backend->shard, &dialler->watch, NULL);
    side_close_counted(dialler->backend->shard, &dialler->side.watch, &dialler->side.overflow);
}

bool dialler_update(struct dialler *dialler)
{
    struct shard *shard = dialler->backend->shard;

    if (dialler->watch.fd < 0)
        return true;
    sending_configure(shard->spec, dialler->watch.fd, addr_family(&dialler->dialled));
    if (side_follow_spec(&dialler->side, shard, dialler->watch.fd))
        return true;
    dialler_close(dialler);
    return false;
}

/* Once, and only for a server that was never heard: a working one ignores strangers too. */
static void warn_of_silence(struct dialler *dialler)
{
    const struct backend *backend = dialler->backend;

    if (backend->heard_ns || backend->refused_ns || addr_equal(&dialler->warned_of, &backend->addr))
        return;
    SESSION_EACH (session, backend->shard) {
        if (session->backend != backend || !session_is_unanswered(session))
            continue;
        dialler->warned_of = backend->addr;
        log_warn("the server has never answered", FIELD_ADDR("server", &backend->addr),
                 FIELD_TEXT("cause", "it is down or behind a firewall, has no route back to the "
                                     "source, or answers from another address or port, which "
                                     "--replies-from accepts"),
                 FIELD_ADDR("source", &session->view.source),
                 FIELD_TEXT("route", backend->shard->spec->name));
        return;
    }
}

/* False if it is not known, or cannot have changed. */
static bool find_own_address(struct dialler *dialler, struct ip *own)
{
    struct backend *backend = dialler->backend;
    bool was_cut_off = dialler->cut_off;
    bool found;

    if (ip_is_loopback(&backend->addr.ip))
        return false;
    found = udp_source_toward(&backend->addr, own);
    dialler->cut_off =
        !found && (errno == ENETUNREACH || errno == EHOSTUNREACH || errno == EADDRNOTAVAIL);
    if (dialler->cut_off)
        probing_cut_off(backend);
    if (dialler->cut_off && !was_cut_off)
        log_warn("there is no route to the server", FIELD_ADDR("server", &backend->addr),
                 FIELD_TEXT("route", backend->shard->spec->name));
    return found;
}

static void warn_of_own_address(const struct backend *backend, const struct ip *was,
                                const struct ip *own)
{
    if (shard_may_warn(backend->shard))
        log_warn("own address toward the server changed: dialling again",
                 FIELD_TEXT("source", ip_text(own).text), FIELD_TEXT("was", ip_text(was).text),
                 FIELD_ADDR("server", &backend->addr),
                 FIELD_TEXT("route", backend->shard->spec->name));
}

struct review {
    const struct backend *backend;
    struct ip own;
    struct ip was; /* The last other source that was seen. */
    bool is_gone;  /* That one. */
    bool warned;
};

static void review_session(struct session *session, void *arg)
{
    struct review *review = arg;
    const struct ip *source = &session->view.source.ip;

    if (session->backend != review->backend || ip_equal(source, &review->own) ||
        session_is_superseded(session))
        return;
    if (!ip_equal(&review->was, source)) {
        review->was = *source;
        review->is_gone = !udp_is_local(source);
    }
    session_collect(session);
    if (!review->is_gone && !session_retries_in_vain(session, &session_patience))
        return;
    if (!review->warned)
        warn_of_own_address(review->backend, &review->was, &review->own);
    review->warned = true;
    upstream_rebind(session);
}

void dialler_review(struct dialler *dialler)
{
    struct review review = { dialler->backend };

    warn_of_silence(dialler);
    if (!review.backend->pool.enabled && find_own_address(dialler, &review.own))
        engine_visit(review.backend->shard, NULL, review_session, &review);
}

/* A pool of one chooses the outgoing address, and the server may answer no other. */
static struct ip chosen_source(const struct backend *backend)
{
    const struct pool *pool = &backend->pool;

    return pool->enabled && pool_size(pool) == 1 ? pool->range.ip : (struct ip){ 0 };
}

static bool is_stale(struct dialler *dialler)
{
    uint64_t now_ns = dialler->backend->shard->worker->now_ns;
    struct ip chosen = chosen_source(dialler->backend);
    struct ip was;
    struct ip own;

    if (!addr_equal(&dialler->dialled, &dialler->backend->addr) ||
        !ip_equal(&dialler->chosen, &chosen))
        return true;
    if (!dialler->unanswered_since_ns)
        dialler->unanswered_since_ns = now_ns;
    if (now_ns - dialler->unanswered_since_ns < STALE_CHECK_NS)
        return false;
    dialler->unanswered_since_ns = now_ns;
    /* A server that has restarted needs the header again, and only a new socket may repeat it. */
    if (dialler->answered && dialler->backend->shard->spec->proxy_protocol == PROXY_PROTOCOL_FIRST)
        return true;
    was = udp_local_addr(dialler->watch.fd).ip;
    if (!ip_is_any(&chosen) || !find_own_address(dialler, &own) || ip_equal(&was, &own))
        return false;
    warn_of_own_address(dialler->backend, &was, &own);
    return true;
}

static bool dial(const struct dialler *dialler)
{
    const struct addr source = { .ip = dialler->chosen };

    return (ip_is_any(&source.ip) || udp_bind(dialler->watch.fd, &source, true)) &&
           udp_connect(dialler->watch.fd, &dialler->dialled);
}

enum drop dialler_ask(struct dialler *dialler, struct tx_datagram *datagram)
{
    struct shard *shard = dialler->backend->shard;
    struct watch *watch = &dialler->watch;

    if (watch->fd >= 0 && is_stale(dialler))
        dialler_close(dialler);
    if (watch->fd < 0) {
        dialler->dialled = dialler->backend->addr;
        dialler->chosen = chosen_source(dialler->backend);
        dialler->answered = false;
        watch->fd = udp_open(addr_family(&dialler->dialled));
        if (watch->fd < 0)
            return DROP_NO_SOCKET;
        if (!dial(dialler) || !worker_watch(shard->worker, watch)) {
            fd_close(&watch->fd);
            return DROP_UNREACHABLE;
        }
        if (!dialler_update(dialler))
            return DROP_NO_SOCKET;
    }
    upstream_send(shard, watch->fd, NULL, dialler->answered, datagram);
    return DROP_NONE;
}

void dialler_keep(struct dialler *dialler, struct saved *saved)
{
    if (side_keep_watch(dialler->backend->shard, &dialler->watch, 1, saved))
        side_keep(&dialler->side, dialler->backend->shard, 2, saved);
    saved_bytes(saved, 3, dialler->chosen.bytes, sizeof dialler->chosen.bytes);
    saved_addr(saved, 4, &dialler->dialled);
    SAVED_UNSIGNED(saved, 5, dialler->unanswered_since_ns);
    SAVED_BOOL(saved, 6, dialler->answered);
    SAVED_BOOL(saved, 7, dialler->cut_off);
    saved_addr(saved, 8, &dialler->warned_of);
}
