#include "net.h"

#include <midlane.h>

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void net_send(int fd, const struct message *message, struct sockaddr_in to)
{
    /* Was sendto(). A datagram that cannot be sent is one more that got lost. */
    send_proxy(fd, message->data, message->len, 0, (struct sockaddr *)&to, sizeof to);
}

bool net_receive(int fd, struct message *message, struct sockaddr_in *from)
{
    socklen_t from_len = sizeof *from;
    /* Was recvfrom(). */
    ssize_t len = rec_proxy(fd, message->data, sizeof message->data, MSG_DONTWAIT,
                            (struct sockaddr *)from, &from_len);

    message->len = len > 0 ? (size_t)len : 0;
    message->pos = 0;
    message->bad = false;
    return len >= 0;
}

int net_open(struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    socklen_t len = sizeof *address;

    if (fd >= 0 && (bind(fd, (struct sockaddr *)address, len) != 0 ||
                    getsockname(fd, (struct sockaddr *)address, &len) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

bool net_resolve(const char *text, struct sockaddr_in *address)
{
    const struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = SOCK_DGRAM };
    const char *colon = strrchr(text, ':');
    struct addrinfo *found;
    char host[256];
    char *end;
    long port;

    if (!colon)
        return false;
    port = strtol(colon + 1, &end, 10);
    snprintf(host, sizeof host, "%.*s", (int)(colon - text), text);
    if (end == colon + 1 || *end || port < 0 || port > UINT16_MAX ||
        getaddrinfo(host, NULL, &hints, &found) != 0)
        return false;
    memcpy(address, found->ai_addr, sizeof *address);
    address->sin_port = htons((uint16_t)port);
    freeaddrinfo(found);
    return true;
}

bool net_same(struct sockaddr_in a, struct sockaddr_in b)
{
    return a.sin_addr.s_addr == b.sin_addr.s_addr && a.sin_port == b.sin_port;
}

void put_byte(struct message *message, int value)
{
    if (message->len < MESSAGE_MAX)
        message->data[message->len++] = (uint8_t)value;
}

int get_byte(struct message *message, int below)
{
    if (message->pos < message->len && message->data[message->pos] < below)
        return message->data[message->pos++];
    message->bad = true;
    return 0;
}

void put_u32(struct message *message, uint32_t value)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        put_byte(message, (int)(value >> shift & 0xff));
}

uint32_t get_u32(struct message *message)
{
    uint32_t value = 0;

    for (int i = 0; i < 4; i++)
        value = value << 8 | (uint32_t)get_byte(message, 256);
    return value;
}

void put_spot(struct message *message, struct spot spot)
{
    put_byte(message, spot.x);
    put_byte(message, spot.y);
}

struct spot get_spot(struct message *message)
{
    struct spot spot;

    spot.x = get_byte(message, MAP_SIZE);
    spot.y = get_byte(message, MAP_SIZE);
    return spot;
}

void put_event(struct message *message, struct event event)
{
    put_byte(message, (int)event.kind);
    put_byte(message, event.player);
    put_byte(message, event.treasure);
    put_spot(message, event.spot);
}

struct event get_event(struct message *message)
{
    struct event event;

    event.kind = (enum event_kind)get_byte(message, EVENT_KINDS);
    event.player = get_byte(message, PLAYERS);
    event.treasure = get_byte(message, TREASURES);
    event.spot = get_spot(message);
    return event;
}

void put_world(struct message *message, const struct world *world)
{
    for (int i = 0; i < PLAYERS; i++) {
        put_byte(message, world->players[i].present);
        put_spot(message, world->players[i].at);
        put_u32(message, world->players[i].score);
    }
    for (int i = 0; i < TREASURES; i++)
        put_spot(message, world->treasures[i]);
}

struct world get_world(struct message *message)
{
    struct world world;

    for (int i = 0; i < PLAYERS; i++) {
        world.players[i].present = get_byte(message, 2);
        world.players[i].at = get_spot(message);
        world.players[i].score = get_u32(message);
    }
    for (int i = 0; i < TREASURES; i++)
        world.treasures[i] = get_spot(message);
    return world;
}
