#include "relay/listener.h"

bool listener_read(struct listener *listener, listener_take *take)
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

void listener_count_overflow(struct listener *listener)
{
    route_count_overflow(listener->route, UP,
                         udp_take_overflow(listener->watch.fd, &listener->overflow));
}
