/* Sockets and messages. net.c holds the game's only two calls into libmidlane. */
#pragma once

#include "world.h"

#include <netinet/in.h>
#include <stddef.h>

enum { MESSAGE_MAX = 512 };

/* Start it zeroed. Reading past the end, or a value out of range, gives 0 and sets `bad`. */
struct message {
    uint8_t data[MESSAGE_MAX];
    size_t len;
    size_t pos;
    bool bad;
};

void put_byte(struct message *message, int value);
void put_u32(struct message *message, uint32_t value);
void put_spot(struct message *message, struct spot spot);
void put_event(struct message *message, struct event event);
void put_world(struct message *message, const struct world *world);

int get_byte(struct message *message, int below);
uint32_t get_u32(struct message *message);
struct spot get_spot(struct message *message);
struct event get_event(struct message *message);
struct world get_world(struct message *message);

/* "HOST:PORT", over IPv4. */
bool net_resolve(const char *text, struct sockaddr_in *address);
bool net_same(struct sockaddr_in a, struct sockaddr_in b);
/* Returns a socket, or -1 with errno set. Port 0 is replaced by the port that it got. */
int net_open(struct sockaddr_in *address);
void net_send(int fd, const struct message *message, struct sockaddr_in to);
/* False if nothing is waiting. */
bool net_receive(int fd, struct message *message, struct sockaddr_in *from);
