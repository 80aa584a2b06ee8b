#include "transports/server/queues.h"

#include "base/file.h"
#include "base/random.h"
#include "base/saved.h"
#include "engine/observe.h"
#include "transports/server/steering.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The kernel charges a datagram more than this beyond its bytes. */
    LEAST_OVERHEAD = 512,
    /* Beyond this, the players' socket is left unread until the move is over. */
    HELD_BYTES_MAX = 1 << 20,
};

struct held_datagram {
    struct list node;
    struct peer sender;
    struct marks marks;
    uint64_t stamp_ns;
    size_t len;
    uint8_t data[];
};

static struct shard *shard_of(const struct queues *queues)
{
    return queues->strangers.listener.shard;
}

bool queues_are_two(const struct queues *queues)
{
    return queues->players.listener.watch.fd >= 0;
}

static bool append_held(struct queues *queues, const struct held_datagram *head,
                        const uint8_t *data)
{
    struct held_datagram *held = malloc(sizeof *held + head->len);

    if (!held)
        return false;
    *held = *head;
    memcpy(held->data, data, held->len);
    list_append(&queues->held, &held->node);
    queues->held_bytes += sizeof *held + held->len;
    return true;
}

static void hold(struct queues *queues, const struct peer *sender, int slot)
{
    struct inbox *inbox = &shard_of(queues)->worker->inbox;
    const struct held_datagram head = { .sender = *sender,
                                        .marks = inbox->marks[slot],
                                        .stamp_ns = inbox_stamp(inbox, slot),
                                        .len = inbox->lengths[slot] };

    if (!append_held(queues, &head, inbox->slots[slot]))
        observe_rejected(shard_of(queues), UP, sender, inbox->slots[slot], head.len,
                         DROP_NO_MEMORY);
}

static void release_held(struct queues *queues)
{
    LIST_EACH_OF (struct held_datagram, held, &queues->held, node) {
        worker_note_arrival(shard_of(queues)->worker, held->stamp_ns);
        queues->take(shard_of(queues), &held->sender, held->data, held->len, held->marks);
        free(held);
    }
    list_init(&queues->held);
    queues->held_bytes = 0;
    free(queues->arrivals);
    queues->arrivals = NULL;
    queues->arrival_count = 0;
}

static void measure(struct queue_end *end)
{
    if (end->older_bytes > 0) {
        uint32_t unread = udp_unread_bytes(end->listener.watch.fd);

        end->older_bytes = MIN(end->older_bytes, unread);
    }
}

bool queues_settle(struct queues *queues)
{
    measure(&queues->strangers);
    measure(&queues->players);
    if (queues->arrivals && queues->strangers.older_bytes == 0)
        release_held(queues);
    return queues->strangers.older_bytes == 0 && queues->players.older_bytes == 0;
}

static void count_off(struct queue_end *end, int count)
{
    const struct inbox *inbox = &end->listener.shard->worker->inbox;

    if (count < INBOX_SLOTS)
        end->older_bytes = 0;
    for (int slot = 0; slot < count && end->older_bytes > 0; slot++)
        end->older_bytes -= MIN(end->older_bytes, (uint32_t)inbox->lengths[slot] + LEAST_OVERHEAD);
}

/* Returns whether the batch was a full one. */
static bool read_players(struct queues *queues)
{
    struct listener *listener = &queues->players.listener;
    struct inbox *inbox = &listener->shard->worker->inbox;
    int count = listener_fill_inbox(listener);

    for (int slot = 0; slot < count; slot++) {
        struct peer sender = inbox_peer(inbox, &listener->socket, slot);

        /* The kernel gives each socket a copy of a broadcast. */
        if (inbox->is_broadcast)
            continue;
        if (queues->arrivals && steering_has(queues->arrivals, queues->arrival_count,
                                             steering_key(queues->secret, &sender.addr)))
            hold(queues, &sender, slot);
        else
            listener_hand_on(listener, &sender, slot, queues->take);
    }
    count_off(&queues->players, count);
    return count == INBOX_SLOTS;
}

static bool read_strangers(struct queues *queues)
{
    int count = listener_read_batch(&queues->strangers.listener, queues->take);

    count_off(&queues->strangers, count);
    return count == INBOX_SLOTS;
}

static void on_players(struct watch *watch)
{
    struct queues *queues = CONTAINER_OF(watch, struct queues, players.listener.watch);

    queues_settle(queues);
    for (int batch = 0; batch < LISTENER_BATCHES; batch++)
        if (queues->held_bytes >= HELD_BYTES_MAX || !read_players(queues))
            return;
    worker_note_backlog(shard_of(queues)->worker, watch);
}

static void on_strangers(struct watch *watch)
{
    struct queues *queues = CONTAINER_OF(watch, struct queues, strangers.listener.watch);

    worker_serve_late(shard_of(queues)->worker, &queues->turn);
}

static size_t take_turn(struct late_turn *turn, size_t most)
{
    struct queues *queues = CONTAINER_OF(turn, struct queues, turn);
    struct shard *shard = shard_of(queues);
    uint64_t before = shard->sessions_opened;
    bool has_more = true;

    queues_settle(queues);
    for (int batch = 0;
         has_more && batch < LISTENER_BATCHES && shard->sessions_opened - before < most; batch++) {
        /* Those who have left the players' socket may still have datagrams there. */
        if (queues->players.older_bytes > 0)
            read_players(queues);
        else
            has_more = read_strangers(queues);
    }
    if (!queues_settle(queues) || has_more)
        worker_serve_late(shard->worker, turn);
    return shard->sessions_opened - before;
}

bool queues_steer(struct queues *queues, const uint32_t *keys, size_t count)
{
    uint32_t *copy = malloc((count + 1) * sizeof *keys);
    uint32_t *arrivals = malloc((count + 1) * sizeof *keys);
    size_t arrival_count = 0;
    bool any_leave;
    int cause = ENOBUFS;

    if (!copy || !arrivals)
        goto fail;
    for (size_t i = 0; i < count; i++) {
        copy[i] = keys[i];
        if (!steering_has(queues->keys, queues->key_count, keys[i]))
            arrivals[arrival_count++] = keys[i];
    }
    any_leave = count - arrival_count < queues->key_count;
    if ((arrival_count > 0 || any_leave) &&
        !steering_attach(queues->players.listener.watch.fd, queues->secret, keys, count)) {
        cause = errno;
        goto fail;
    }
    free(queues->keys);
    queues->keys = copy;
    queues->key_count = count;
    queues->arrivals = arrivals;
    queues->arrival_count = arrival_count;
    /* Measured at the next read, when what the old program has steered has surely arrived. */
    queues->strangers.older_bytes = arrival_count > 0 ? UINT32_MAX : 0;
    queues->players.older_bytes = any_leave ? UINT32_MAX : 0;
    return true;
fail:
    free(copy);
    free(arrivals);
    errno = cause;
    return false;
}

static void inherit(struct listener *listener, const struct listener *old)
{
    listener->socket = old->socket;
    listener->socket.fd = fcntl(old->socket.fd, F_DUPFD_CLOEXEC, 0);
    udp_take_overflow(old->socket.fd, &listener->overflow);
}

static bool watch(struct listener *listener)
{
    listener->watch.fd = listener->socket.fd;
    worker_want_arrivals(listener->shard->worker, listener->watch.fd);
    return listener->watch.fd >= 0 &&
           worker_watch_paused(listener->shard->worker, &listener->watch);
}

/* Returns 0, or why there is none. */
static int open_second(struct queues *queues, int rival)
{
    const struct udp_socket *first = &queues->strangers.listener.socket;
    struct udp_socket *second = &queues->players.listener.socket;
    int cause;

    if (udp_listen_twice(second, first, rival) && steering_attach(first->fd, 0, NULL, 0))
        return 0;
    cause = errno;
    fd_close(&second->fd);
    udp_set_option(first->fd, SOL_SOCKET, SO_REUSEPORT, 0);
    return cause;
}

static bool bind_port(struct queues *queues, const struct addr *addr, const struct queues *old,
                      int *lack, struct error *err)
{
    int rival = old ? old->strangers.listener.socket.fd : -1;
    int second_rival = old ? old->players.listener.socket.fd : -1;
    bool bound;
    int cause;

    udp_yield_port(second_rival, true);
    bound = udp_listen(&queues->strangers.listener.socket, addr, rival, err);
    cause = errno;
    udp_yield_port(second_rival, false);
    if (bound)
        *lack = open_second(queues, rival);
    errno = cause;
    return bound;
}

static void init(struct queues *queues, struct shard *shard)
{
    *queues = (struct queues){
        .strangers.listener = { { -1, on_strangers }, { .fd = -1 }, shard },
        .players.listener = { { -1, on_players }, { .fd = -1 }, shard },
        .turn.take = take_turn,
        .secret = (uint32_t)random_u64(),
    };
    list_init(&queues->held);
}

static bool watch_port(struct queues *queues, bool is_pair, const struct addr *addr,
                       struct error *err)
{
    struct listener *players = &queues->players.listener;

    /* So that it is closed, whatever fails. */
    players->watch.fd = players->socket.fd;
    return (watch(&queues->strangers.listener) && (!is_pair || watch(players))) ||
           error_errno(err, "cannot listen on \"%s\"", addr_text(addr).text);
}

bool queues_open(struct queues *queues, struct shard *shard, const struct addr *addr,
                 const struct queues *old, int *lack, struct error *err)
{
    init(queues, shard);
    queues->inherited = old && addr_equal(&old->strangers.listener.socket.bound, addr);
    if (!old || !queues->inherited)
        return bind_port(queues, addr, old, lack, err) &&
               watch_port(queues, queues->players.listener.socket.fd >= 0, addr, err);
    inherit(&queues->strangers.listener, &old->strangers.listener);
    if (queues_are_two(old))
        inherit(&queues->players.listener, &old->players.listener);
    return watch_port(queues, queues_are_two(old), addr, err);
}

static void keep_end(struct queue_end *end, uint32_t number, const struct addr *addr,
                     struct saved *saved)
{
    if (!saved_enter(saved, number, end->listener.socket.fd >= 0))
        return;
    if (listener_keep(&end->listener, addr, saved))
        SAVED_UNSIGNED(saved, 10, end->older_bytes);
    saved_leave(saved);
}

static void keep_keys(uint32_t **keys, size_t *count, uint32_t number, struct saved *saved)
{
    if (!saved_enter(saved, number, *keys != NULL))
        return;
    SAVED_UP_TO(saved, 1, *count, STEERING_KEYS_MAX);
    if (!*keys && !(*keys = calloc(*count + 1, sizeof **keys))) {
        *count = 0;
        saved_fail_no_memory(saved);
    }
    for (size_t i = 0; i < *count; i++)
        SAVED_UNSIGNED(saved, 2, (*keys)[i]);
    saved_leave(saved);
}

static void keep_held_datagram(struct held_datagram *held, struct reader *data, struct saved *saved)
{
    saved_view(saved, 1, data, UINT16_MAX);
    saved_peer(saved, 2, &held->sender);
    SAVED_UNSIGNED(saved, 3, held->marks.tos);
    SAVED_UNSIGNED(saved, 4, held->marks.ttl);
    SAVED_UNSIGNED(saved, 5, held->stamp_ns);
    saved_leave(saved);
}

static void keep_held(struct queues *queues, uint32_t number, uint16_t port, struct saved *saved)
{
    LIST_EACH_OF (struct held_datagram, held, &queues->held, node) {
        struct reader data = reader_of(held->data, held->len);

        if (saved_enter(saved, number, true))
            keep_held_datagram(held, &data, saved);
    }
    while (saved_enter(saved, number, false)) {
        struct held_datagram head = { 0 };
        struct reader data = reader_of("", 0);

        keep_held_datagram(&head, &data, saved);
        head.sender.local.port = port;
        head.len = data.len;
        if (!append_held(queues, &head, data.data))
            saved_fail_no_memory(saved);
    }
}

void queues_keep(struct queues *queues, struct shard *shard, const struct addr *addr, int *lack,
                 struct saved *saved)
{
    struct udp_socket *second = &queues->players.listener.socket;
    struct error err;
    bool has_survived;

    if (saved->restoring)
        init(queues, shard);
    keep_end(&queues->strangers, 1, addr, saved);
    has_survived = queues->strangers.listener.socket.fd >= 0;
    if (has_survived)
        keep_end(&queues->players, 2, addr, saved);
    if (saved->restoring && !((has_survived || bind_port(queues, addr, NULL, lack, &err)) &&
                              watch_port(queues, second->fd >= 0, addr, &err)))
        saved_fail(saved, "%s", err.text);
    SAVED_UNSIGNED(saved, 3, queues->secret);
    /* New sockets steer nobody yet. */
    if (has_survived)
        keep_keys(&queues->keys, &queues->key_count, 4, saved);
    keep_keys(&queues->arrivals, &queues->arrival_count, 5, saved);
    keep_held(queues, 6, addr->port, saved);
}

void queues_start(struct queues *queues)
{
    struct worker *worker = shard_of(queues)->worker;

    worker_resume(worker, &queues->strangers.listener.watch);
    if (!queues_are_two(queues))
        return;
    worker_resume(worker, &queues->players.listener.watch);
    /* The players of the route before are strangers to this one. */
    if (queues->inherited && steering_attach(queues->players.listener.watch.fd, 0, NULL, 0))
        queues->players.older_bytes = UINT32_MAX;
}

void queues_pause(struct queues *queues)
{
    struct worker *worker = shard_of(queues)->worker;

    release_held(queues);
    list_remove(&queues->turn.node);
    worker_pause(worker, &queues->strangers.listener.watch);
    if (queues_are_two(queues))
        worker_pause(worker, &queues->players.listener.watch);
}

void queues_close(struct queues *queues)
{
    LIST_EACH_OF (struct held_datagram, held, &queues->held, node)
        free(held);
    free(queues->arrivals);
    free(queues->keys);
    list_remove(&queues->turn.node);
    worker_close(shard_of(queues)->worker, &queues->players.listener.watch);
    worker_close(shard_of(queues)->worker, &queues->strangers.listener.watch);
}

void queues_count_overflow(struct queues *queues)
{
    listener_count_overflow(&queues->strangers.listener);
    if (queues_are_two(queues))
        listener_count_overflow(&queues->players.listener);
}
