#include "transports/listener.h"

/* About what the kernel charges for a datagram beyond its bytes. */
enum { DATAGRAM_OVERHEAD = 900, CHECKS_PER_BUFFER = 16 };

static bool read_batch(struct listener *listener, listener_take *take)
{
    struct worker *worker = listener->shard->worker;
    struct inbox *inbox = &worker->inbox;
    int count = inbox_read(inbox, &listener->socket);

    worker_read_clock(worker);
    for (int slot = 0; slot < count; slot++) {
        struct peer sender = inbox_peer(inbox, &listener->socket, slot);

        worker_note_arrival(worker, inbox_stamp(inbox, slot));
        take(listener->shard, &sender, inbox->slots[slot], inbox->lengths[slot],
             inbox->marks[slot]);
    }
    return count == INBOX_SLOTS;
}

/* Under load, the more is read before sending, the more datagrams share a socket and a call. */
bool listener_read(struct listener *listener, listener_take *take)
{
    for (int batch = 0; batch < OUTBOX_SLOTS / INBOX_SLOTS; batch++)
        if (!read_batch(listener, take))
            return false;
    return true;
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
