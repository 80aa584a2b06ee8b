/* A server, some clients, or both, in one process. Each has its own socket all the same. */
#pragma once

#include "netcode.h"

struct game {
    const struct netcode *netcode;
    uint64_t dice;
    bool hosting;
    struct sockaddr_in address; /* The server's. */
    struct server server;
    struct client clients[PLAYERS];
    bool is_bot[PLAYERS];
    int client_count;
    bool bots_play;
    int64_t next_tick;
    int64_t ticks;
};

int64_t clock_ms(void);

/* Both return false with errno set. `id` is what a naive client calls itself. */
bool game_host(struct game *game);
bool game_add_client(struct game *game, int id, bool is_bot);

/* Waits up to wait_ms for datagrams or for `other_fd` (-1 for none), then does what is due. */
void game_run(struct game *game, int other_fd, int wait_ms);
void game_move(struct game *game, struct client *client, enum direction direction);

/* With the first client at the keyboard, or with bots alone. Both return the exit status. */
int game_play(struct game *game);
int game_match(struct game *game, int seconds, bool check);
