/* An ENet server on port 7000, or with an argument a client that times one reliable echo. */
#include <enet/enet.h>
#include <stdio.h>

enum { PATIENCE_MS = 60000 };

int main(int argc, char **argv)
{
    ENetAddress address = { ENET_HOST_ANY, 7000 };
    int is_client = argc > 1;
    enet_uint32 sent_ms = 0;
    ENetEvent event;
    ENetHost *host;

    if (enet_initialize() != 0 ||
        !(host = enet_host_create(is_client ? NULL : &address, 1, 1, 0, 0)))
        return 1;
    if (is_client && (enet_address_set_host_ip(&address, argv[1]) != 0 ||
                      !enet_host_connect(host, &address, 1, 0)))
        return 1;
    puts("ready");
    fflush(stdout);
    while (enet_host_service(host, &event, PATIENCE_MS) > 0) {
        if (event.type == ENET_EVENT_TYPE_DISCONNECT)
            return 0;
        if (event.type == ENET_EVENT_TYPE_CONNECT && is_client) {
            sent_ms = enet_time_get();
            enet_peer_send(event.peer, 0, enet_packet_create("ping", 4, ENET_PACKET_FLAG_RELIABLE));
        } else if (event.type == ENET_EVENT_TYPE_RECEIVE && is_client) {
            printf("echo %u\n", enet_time_get() - sent_ms);
            enet_peer_disconnect(event.peer, 0);
        } else if (event.type == ENET_EVENT_TYPE_RECEIVE) {
            enet_peer_send(event.peer, 0, event.packet);
        }
    }
    return 1;
}
