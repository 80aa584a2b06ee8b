#include "games/idtech3/qports.h"

#include <stdlib.h>

bool seats_init(struct seats *seats)
{
    *seats = (struct seats){ 0 };
    list_init(&seats->vacant);
    return TABLE_INIT(&seats->by_key, struct seat, by_key, key) &&
           TABLE_INIT(&seats->by_source, struct seat, by_source, source);
}

static void forget_source(struct seats *seats, struct seat *seat)
{
    if (seat->source.port)
        table_remove(&seats->by_source, seat);
    seat->source.port = 0;
}

static void occupy(struct seats *seats, struct seat *seat)
{
    if (list_linked(&seat->vacant))
        seats->vacant_count--;
    list_remove(&seat->vacant);
}

static void forget(struct seats *seats, struct seat *seat)
{
    occupy(seats, seat);
    forget_source(seats, seat);
    table_remove(&seats->by_key, seat);
    free(seat);
}

void seats_fini(struct seats *seats)
{
    LIST_EACH (node, &seats->vacant)
        free(CONTAINER_OF(node, struct seat, vacant));
    table_fini(&seats->by_key);
    table_fini(&seats->by_source);
}

static struct seat *unless_expired(struct seats *seats, struct seat *seat, uint64_t now_ns)
{
    if (!seat || seat->users || now_ns - seat->heard_ns < SEAT_LIFE_NS)
        return seat;
    forget(seats, seat);
    return NULL;
}

struct seat *seats_find(struct seats *seats, const struct seat_key *key, uint64_t now_ns)
{
    return unless_expired(seats, table_find(&seats->by_key, key), now_ns);
}

struct seat *seats_find_source(struct seats *seats, const struct addr *source, uint64_t now_ns)
{
    return unless_expired(seats, table_find(&seats->by_source, source), now_ns);
}

struct seat *seats_join(struct seats *seats, const struct seat_key *key, const struct addr *client,
                        uint64_t now_ns)
{
    struct seat *seat = seats_find(seats, key, now_ns);

    if (!seat) {
        seat = malloc(sizeof *seat);
        if (!seat)
            return NULL;
        *seat = (struct seat){ .key = *key, .client = *client };
        table_insert(&seats->by_key, seat);
    }
    occupy(seats, seat);
    seat->users++;
    seat->heard_ns = now_ns;
    return seat;
}

void seats_leave(struct seats *seats, struct seat *seat)
{
    if (!seat || --seat->users > 0)
        return;
    if (!seat->confirmed) {
        forget(seats, seat);
        return;
    }
    if (seats->vacant_count == SEATS_VACANT_MAX)
        forget(seats, CONTAINER_OF(list_first(&seats->vacant), struct seat, vacant));
    list_append(&seats->vacant, &seat->vacant);
    seats->vacant_count++;
}

void seats_confirm(struct seats *seats, struct seat *seat, uint64_t session_id,
                   const struct addr *client, const struct addr *source)
{
    struct seat *before = table_find(&seats->by_source, source);

    if (before)
        forget_source(seats, before);
    forget_source(seats, seat);
    seat->confirmed = true;
    seat->session_id = session_id;
    seat->client = *client;
    seat->source = *source;
    if (source->port)
        table_insert(&seats->by_source, seat);
}
