#include "store/nats/bus.h"

#include "base/clock.h"
#include "base/thread.h"
#include "store/nats/exchange.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NEWS_MAX = 1024,
    PURGES_MAX = 4096,
    /* Five seconds of 500 players: longer than it takes to replace a dead server. */
    INPUTS_MAX = 131072,
    FIRST_RETRY_MS = 125,
    LAST_RETRY_MS = 2000,
    STOP_WITHIN_S = 1,
};

void bus_release(struct bus *bus)
{
    if (atomic_fetch_sub(&bus->owners, 1) > 1)
        return;
    nats_target_fini(&bus->target);
    queue_free(bus->news);
    queue_free(bus->outbox);
    queue_free(bus->purges);
    queue_free(bus->inputs);
    queue_free(bus->history);
    free(bus);
}

void bus_deliver(struct bus *bus, const struct bus_item *item)
{
    while (!queue_push(bus->news, item) && !bus->stopping)
        poll(NULL, 0, 1);
}

void bus_report(struct bus *bus, enum bus_item_kind kind, const struct error *error)
{
    bus_deliver(bus, &(struct bus_item){ .kind = kind, .error = *error });
}

/* What was meant for the old connection is dropped: the replica works out anew what to send. */
static void rest(struct bus *bus, int ms)
{
    uint64_t until_ns = clock_now_ns() + (uint64_t)ms * NS_PER_MS;
    struct bus_item item;

    for (uint64_t now_ns; (now_ns = clock_now_ns()) < until_ns;) {
        while (queue_pop(bus->outbox, &item) || queue_pop(bus->purges, &item))
            continue;
        if (bus->stopping)
            return;
        poll(&(struct pollfd){ .fd = queue_fd(bus->outbox), .events = POLLIN }, 1,
             (int)((until_ns - now_ns) / NS_PER_MS) + 1);
    }
}

static void *run(void *arg)
{
    struct bus *bus = arg;

    for (int retry_ms = FIRST_RETRY_MS; !bus->stopping;) {
        uint64_t began_ns = clock_now_ns();
        struct error err;

        if (!exchange_run(bus, &err))
            bus_report(bus, BUS_LOST, &err);
        retry_ms = clock_now_ns() - began_ns > LAST_RETRY_MS * NS_PER_MS
                       ? FIRST_RETRY_MS
                       : MIN(2 * retry_ms, LAST_RETRY_MS);
        rest(bus, retry_ms);
    }
    bus_release(bus);
    nats_ReleaseThreadMemory();
    return NULL;
}

struct bus *bus_start(const char *url, const struct bus_identity *self, bool records_inputs,
                      int64_t history_keep_ms, struct error *err)
{
    char name[sizeof "midlane " + INSTANCE_NAME_MAX];
    struct bus *bus = calloc_or_error(sizeof *bus, err);

    if (!bus)
        return NULL;
    bus->self = *self;
    bus->records_inputs = records_inputs;
    bus->history_keep_ms = history_keep_ms;
    bus->owners = 2;
    snprintf(name, sizeof name, "midlane %s", self->instance);
    if (nats_target_init(&bus->target, url, name, err) &&
        (bus->news = queue_new(sizeof(struct bus_item), NEWS_MAX, err)) &&
        (bus->outbox = queue_new(sizeof(struct bus_item), BUS_OUTBOX_MAX, err)) &&
        (bus->purges = queue_new(sizeof(struct bus_item), PURGES_MAX, err)) &&
        (bus->history = queue_new(sizeof(struct history_entry), BUS_HISTORY_MAX, err)) &&
        (bus->inputs =
             queue_new(sizeof(struct player_input), records_inputs ? INPUTS_MAX : 1, err)) &&
        thread_start(&bus->thread, "nats", run, bus, err))
        return bus;
    bus->owners = 1;
    bus_release(bus);
    return NULL;
}

void bus_stop(struct bus *bus)
{
    bus->stopping = true;
    queue_push(bus->outbox, &(struct bus_item){ .kind = BUS_WAKE });
    if (!thread_join_by(bus->thread, clock_now_ns() + STOP_WITHIN_S * NS_PER_S))
        pthread_detach(bus->thread);
}
