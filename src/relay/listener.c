#include "relay/listener.h"

static bool read_batch(struct listener *listener, listener_take *take)
{
    struct worker *worker = listener->route->worker;
    struct inbox *inbox = &worker->inbox;
    int count = inbox_read(inbox, &listener->socket);

    worker_read_clock(worker);
    for (int slot = 0; slot < count; slot++) {
        struct peer sender = inbox_peer(inbox, &listener->socket, slot);

        take(listener->route, &sender, inbox->slots[slot], inbox->lengths[slot]);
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
    route_count_overflow(listener->route, UP,
                         udp_take_overflow(listener->watch.fd, &listener->overflow));
}
