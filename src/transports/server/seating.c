#include "transports/server/seating.h"

#include "base/log.h"
#include "transports/server/steering.h"
#include "transports/server/upstream.h"

#include <errno.h>
#include <string.h>

/* The rest after a batch, which keeps batches to about a hundredth of the worker's time. */
#define REST_NS (10 * NS_PER_MS)
#define REST_PER_SEAT_NS (100 * NS_PER_US)
#define REST_AFTER_FAILURE_NS NS_PER_S

static void mark_stale(struct seating *seating, struct seats *seats)
{
    if (!seating->timer.fire || list_linked(&seats->stale) || !queues_are_two(&seats->queues))
        return;
    list_append(&seating->stale, &seats->stale);
    worker_set_timer(seating->shard->worker, &seating->timer,
                     MAX(seating->next_ns, seating->shard->worker->now_ns));
}

/* Returns how many sessions it found room for. */
static size_t gather(const struct seating *seating, const struct seats *seats, uint32_t *keys,
                     bool *overfull)
{
    size_t count = 0;

    *overfull = false;
    LIST_EACH_OF (struct upstream, upstream, &seats->proven, seat) {
        const struct peer *sender = &CONTAINER_OF(upstream, struct session, socket)->view.peer;

        *overfull = count == seating->room;
        if (*overfull)
            break;
        if (sender->front_port)
            sender = fronts_sender_of(seating->fronts, seating->shard, sender);
        if (sender)
            keys[count++] = steering_key(seats->queues.secret, &sender->addr);
    }
    return count;
}

static void warn_of_no_room(const struct seating *seating, const struct seats *seats)
{
    if (shard_may_warn(seating->shard))
        log_warn("the players' queue is full: later players share the strangers' queue",
                 FIELD_COUNT("seats", seating->room),
                 FIELD_TEXT("cause", seating->room < STEERING_KEYS_MAX
                                         ? "raise net.core.optmem_max to 65536, and reload"
                                         : "a port has no more"),
                 FIELD_ADDR("listen", &seats->queues.strangers.listener.socket.bound),
                 FIELD_TEXT("route", seating->shard->spec->name));
}

/* Returns whether it is done. */
static bool seat_players(struct seating *seating, struct seats *seats)
{
    uint32_t keys[STEERING_KEYS_MAX];
    bool overfull;
    size_t count = gather(seating, seats, keys, &overfull);

    seating->next_ns += count * REST_PER_SEAT_NS;
    if (queues_steer(&seats->queues, keys, steering_sort(keys, count))) {
        if (overfull && !seats->overfull)
            warn_of_no_room(seating, seats);
        seats->overfull = overfull;
        seats->seated = count;
        return true;
    }
    if (errno == ENOMEM && count > 0) {
        size_t known_to_fit = seats->seated < count ? seats->seated : 0;

        seating->room = (known_to_fit + count) / 2;
        return false;
    }
    if (shard_may_warn(seating->shard))
        log_warn("cannot update the players' queue", FIELD_TEXT("error", strerror(errno)),
                 FIELD_TEXT("route", seating->shard->spec->name));
    seating->next_ns += REST_AFTER_FAILURE_NS;
    return false;
}

static void on_timer(struct timer *timer)
{
    struct seating *seating = CONTAINER_OF(timer, struct seating, timer);
    struct seats *seats = CONTAINER_OF(list_first(&seating->stale), struct seats, stale);
    bool is_done;

    seating->next_ns = seating->shard->worker->now_ns + REST_NS;
    is_done = queues_settle(&seats->queues) && seat_players(seating, seats);
    list_remove(&seats->stale);
    if (!is_done)
        list_append(&seating->stale, &seats->stale);
    worker_set_timer(seating->shard->worker, timer,
                     list_empty(&seating->stale) ? NEVER : seating->next_ns);
}

bool seating_init(struct seating *seating, struct shard *shard, const struct fronts *fronts)
{
    seating->shard = shard;
    seating->fronts = fronts;
    seating->room = STEERING_KEYS_MAX;
    list_init(&seating->stale);
    return worker_add_timer(shard->worker, &seating->timer, on_timer);
}

void seating_stop(struct seating *seating)
{
    if (seating->shard)
        worker_remove_timer(seating->shard->worker, &seating->timer);
}

void seating_follow(struct seating *seating, struct seats *seats, struct session *session)
{
    struct list *seat = &upstream_of(session)->seat;

    if (!session->proven)
        list_remove(seat);
    else if (!list_linked(seat))
        list_append(&seats->proven, seat);
    mark_stale(seating, seats);
}

void seating_retry(struct seating *seating, struct seats *seats)
{
    seating->room = STEERING_KEYS_MAX;
    if (!list_empty(&seats->proven) || seats->queues.key_count > 0)
        mark_stale(seating, seats);
}
