#include "transports/listener.h"

#include "base/saved.h"

/* About what the kernel charges for a datagram beyond its bytes. */
enum { DATAGRAM_OVERHEAD = 900, CHECKS_PER_BUFFER = 16 };

int listener_fill_inbox(struct listener *listener)
{
    struct worker *worker = listener->shard->worker;
    int count = inbox_read(&worker->inbox, &listener->socket);

    worker_read_clock(worker);
    return count;
}

void listener_hand_on(struct listener *listener, const struct peer *sender, int slot,
                      listener_take *take)
{
    struct worker *worker = listener->shard->worker;
    struct inbox *inbox = &worker->inbox;

    worker_note_arrival(worker, inbox_stamp(inbox, slot));
    take(listener->shard, sender, inbox->slots[slot], inbox->lengths[slot], inbox->marks[slot]);
}

int listener_read_batch(struct listener *listener, listener_take *take)
{
    int count = listener_fill_inbox(listener);

    for (int slot = 0; slot < count; slot++) {
        struct peer sender = inbox_peer(&listener->shard->worker->inbox, &listener->socket, slot);

        listener_hand_on(listener, &sender, slot, take);
    }
    return count;
}

void listener_read(struct listener *listener, listener_take *take)
{
    for (int batch = 0; batch < LISTENER_BATCHES; batch++)
        if (listener_read_batch(listener, take) < INBOX_SLOTS)
            break;
}

void listener_count_overflow(struct listener *listener)
{
    shard_count_overflow(listener->shard, UP,
                         udp_take_overflow(listener->watch.fd, &listener->overflow));
}

/* The neighbours are looked at only when the buffer has grown by a step. */
static void check_send_buffer(struct listener *listener)
{
    struct worker *worker = listener->shard->worker;
    struct udp_send_buffer buffer = udp_send_buffer(listener->socket.fd);

    listener->unchecked = 0;
    listener->checked_round = worker->round;
    listener->check_step = buffer.size / CHECKS_PER_BUFFER;
    listener->usual_queued = MIN(listener->usual_queued, buffer.queued);
    if (buffer.queued > listener->usual_queued + listener->check_step) {
        listener->usual_queued = buffer.queued;
        neighbours_read(&worker->neighbours, worker->now_ns);
    }
}

enum drop listener_send(struct listener *listener, const struct peer *to,
                        struct tx_datagram *datagram)
{
    struct worker *worker = listener->shard->worker;

    if (listener->unchecked >= listener->check_step && listener->checked_round != worker->round)
        check_send_buffer(listener);
    if (!neighbours_allow(&worker->neighbours, &to->addr.ip, worker->now_ns))
        return DROP_UNREACHABLE;
    listener->unchecked += (uint32_t)datagram->len + DATAGRAM_OVERHEAD;
    outbox_add(&worker->outbox, &listener->socket, to, datagram);
    return DROP_NONE;
}

bool listener_keep(struct listener *listener, const struct addr *addr, struct saved *saved)
{
    int fd = saved_descriptor(saved, 1, listener->socket.fd);

    listener->socket = (struct udp_socket){ fd, addr_family(addr), *addr };
    if (fd >= 0)
        SAVED_UNSIGNED(saved, 2, listener->overflow);
    return fd >= 0;
}
