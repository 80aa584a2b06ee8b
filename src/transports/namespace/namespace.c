#include "transports/namespace/namespace.h"

#include "base/log.h"
#include "transports/held/pairs.h"
#include "transports/namespace/calls.h"
#include "transports/namespace/forward.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum { WAITING_BINDS_MAX = 64 };

#define BIND_PATIENCE_NS (10 * NS_PER_S)
#define BIND_RETRY_NS (2 * NS_PER_MS)
/* For a kernel that announces no closes. */
#define SWEEP_INTERVAL_NS NS_PER_S

enum { WATCH_CALLS, WATCH_WIRE, WATCH_CLOSURES, WATCH_HOST, WATCHES };

struct waiting_bind {
    struct trapped_call call;
    uint64_t until_ns;
};

/* The route's `sockets`. The watches' descriptors are borrowed. */
struct supervisor {
    struct twin_sockets sockets;
    struct watch watches[WATCHES];
    struct timer sweep;
    struct timer retry;
    size_t waiting_count;
    struct waiting_bind waiting[WAITING_BINDS_MAX];
};

_Static_assert(offsetof(struct supervisor, sockets.mirrors.holder) == 0, "pairs find it there");

static struct supervisor *supervisor_of(struct watch *watch, int index)
{
    return CONTAINER_OF(watch - index, struct supervisor, watches);
}

static struct worker *worker_of(const struct supervisor *supervisor)
{
    return supervisor->sockets.mirrors.holder.shard->worker;
}

static void on_retry(struct timer *timer)
{
    struct supervisor *supervisor = CONTAINER_OF(timer, struct supervisor, retry);
    struct worker *worker = worker_of(supervisor);
    size_t kept = 0;

    for (size_t i = 0; i < supervisor->waiting_count; i++) {
        struct waiting_bind bind = supervisor->waiting[i];

        if (!calls_serve(&supervisor->sockets, &bind.call, worker->now_ns < bind.until_ns))
            supervisor->waiting[kept++] = bind;
    }
    supervisor->waiting_count = kept;
    if (kept > 0)
        worker_set_timer(worker, timer, worker->now_ns + BIND_RETRY_NS);
}

static void on_call(struct watch *watch)
{
    struct supervisor *supervisor = supervisor_of(watch, WATCH_CALLS);
    struct worker *worker = worker_of(supervisor);
    struct pollfd state = { watch->fd };
    struct trapped_call call;

    if (!trap_take(watch->fd, &call)) {
        /* No process is left, which epoll would report without end. */
        if (poll(&state, 1, 0) > 0 && (state.revents & POLLHUP))
            worker_unwatch(worker, watch);
    } else if (!calls_serve(&supervisor->sockets, &call,
                            supervisor->waiting_count < WAITING_BINDS_MAX)) {
        supervisor->waiting[supervisor->waiting_count++] =
            (struct waiting_bind){ call, worker->now_ns + BIND_PATIENCE_NS };
        worker_set_timer(worker, &supervisor->retry, worker->now_ns + BIND_RETRY_NS);
    }
}

static void on_wire(struct watch *watch)
{
    forward_read_wire(&supervisor_of(watch, WATCH_WIRE)->sockets.mirrors, READS_MAX);
}

static void on_closure(struct watch *watch)
{
    twin_sockets_read_closures(&supervisor_of(watch, WATCH_CLOSURES)->sockets);
}

static void on_host_change(struct watch *watch)
{
    if (!twin_follow(&supervisor_of(watch, WATCH_HOST)->sockets.mirrors.shared->twin))
        log_warn("cannot show the program a change of this machine's network",
                 FIELD_TEXT("error", strerror(errno)));
}

static void on_sweep(struct timer *timer)
{
    struct supervisor *supervisor = CONTAINER_OF(timer, struct supervisor, sweep);
    struct worker *worker = worker_of(supervisor);

    twin_sockets_sweep(&supervisor->sockets);
    worker_set_timer(worker, timer, worker->now_ns + SWEEP_INTERVAL_NS);
}

static bool open_supervisor(struct shard *shard, const struct shard *before, struct error *err)
{
    struct namespace_shared *shared = shard->transport_shared;
    struct supervisor *supervisor;
    bool ok;

    if (before || !shared)
        return error_set(err, "the route of `midlane run` cannot be replaced while it runs");
    supervisor = calloc(1, sizeof *supervisor);
    if (!supervisor)
        return error_no_memory(err);
    shard->sockets = supervisor;
    supervisor->sockets.mirrors.shared = shared;
    supervisor->watches[WATCH_CALLS] = (struct watch){ shared->listener, on_call };
    supervisor->watches[WATCH_WIRE] = (struct watch){ shared->wire.fd, on_wire };
    supervisor->watches[WATCH_CLOSURES] = (struct watch){ shared->closures, on_closure };
    supervisor->watches[WATCH_HOST] = (struct watch){ shared->twin.changes, on_host_change };
    ok = holder_init(&supervisor->sockets.mirrors.holder, shard, &forward_way_back, shared->counts);
    ok = twin_sockets_init(&supervisor->sockets) && ok &&
         worker_add_timer(shard->worker, &supervisor->sweep, on_sweep) &&
         worker_add_timer(shard->worker, &supervisor->retry, on_retry);
    for (size_t i = 0; ok && i < WATCHES; i++)
        ok = worker_watch_paused(shard->worker, &supervisor->watches[i]);
    return ok || error_errno(err, "cannot open the program's lab");
}

static void start_supervisor(struct shard *shard)
{
    struct supervisor *supervisor = shard->sockets;

    for (size_t i = 0; i < WATCHES; i++)
        worker_resume(shard->worker, &supervisor->watches[i]);
    on_sweep(&supervisor->sweep);
}

static void count_overflow(struct shard *shard)
{
    const struct supervisor *supervisor = shard->sockets;
    const struct mirrors *mirrors = &supervisor->sockets.mirrors;

    holder_count_overflow(shard);
    shard_count_overflow(shard, UP, wire_take_overflow(&mirrors->shared->wire));
}

static void close_supervisor(struct shard *shard)
{
    struct supervisor *supervisor = shard->sockets;

    if (!supervisor)
        return;
    count_overflow(shard);
    for (size_t i = 0; i < supervisor->waiting_count; i++)
        trap_continue(&supervisor->waiting[i].call);
    for (size_t i = 0; i < WATCHES; i++)
        worker_unwatch(shard->worker, &supervisor->watches[i]);
    worker_remove_timer(shard->worker, &supervisor->sweep);
    worker_remove_timer(shard->worker, &supervisor->retry);
    twin_sockets_fini(&supervisor->sockets);
    holder_fini(&supervisor->sockets.mirrors.holder);
    free(supervisor);
    shard->sockets = NULL;
}

const struct transport namespace_transport = {
    .open = open_supervisor,
    .start = start_supervisor,
    .close = close_supervisor,
    .connect = pair_connect,
    .hang_up = pair_hang_up,
    .transmit = pair_transmit,
    .rebind = pair_rebind,
    .count_overflow = count_overflow,
};
