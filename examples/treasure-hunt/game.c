#include "game.h"

#include <poll.h>
#include <time.h>

enum { TICKS_PER_BOT_MOVE = 2 };

int64_t clock_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void average_add(struct average *average, const struct client *client, uint32_t move, int64_t now)
{
    if (move < client->move_count && client->move_count - move <= MOVES_KEPT) {
        average->sum += now - client->moves[move % MOVES_KEPT].made_at;
        average->count++;
    }
}

int average_of(struct average average)
{
    return average.count ? (int)(average.sum / average.count) : 0;
}

bool game_host(struct game *game)
{
    game->server.dice = (uint64_t)roll(&game->dice, INT32_MAX);
    world_init(&game->server.world, &game->server.dice);
    game->server.fd = net_open(&game->address);
    game->hosting = game->server.fd >= 0;
    if (game->address.sin_addr.s_addr == htonl(INADDR_ANY))
        game->address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return game->hosting;
}

bool game_add_client(struct game *game, int id, bool is_bot)
{
    int fd = net_open(&(struct sockaddr_in){ .sin_family = AF_INET });

    if (fd < 0)
        return false;
    game->is_bot[game->client_count] = is_bot;
    game->clients[game->client_count++] =
        (struct client){ .fd = fd, .server = game->address, .id = id, .heard_at = clock_ms() };
    return true;
}

void game_move(struct game *game, struct client *client, enum direction direction)
{
    if (!client->joined)
        return;
    client->moves[client->move_count++ % MOVES_KEPT] = (struct move){ direction, clock_ms() };
    game->netcode->client_move(client, clock_ms());
}

static void wait_for_input(const struct game *game, int other_fd, int64_t wait_ms)
{
    struct pollfd fds[2 + PLAYERS] = {
        { other_fd, POLLIN },
        { game->hosting ? game->server.fd : -1, POLLIN },
    };

    for (int i = 0; i < game->client_count; i++)
        fds[2 + i] = (struct pollfd){ game->clients[i].fd, POLLIN };
    poll(fds, 2 + (nfds_t)game->client_count, wait_ms > 0 ? (int)wait_ms : 0);
}

static void receive(struct game *game, int64_t now)
{
    struct sockaddr_in from;
    struct message message;

    while (game->hosting && net_receive(game->server.fd, &message, &from))
        game->netcode->server_receive(&game->server, &message, from, now);
    for (int i = 0; i < game->client_count; i++) {
        struct client *client = &game->clients[i];

        while (net_receive(client->fd, &message, &from))
            if (net_same(from, client->server)) {
                client->heard_at = now;
                game->netcode->client_receive(client, &message, now);
            }
    }
}

static void tick(struct game *game, int64_t now)
{
    bool bots_move = game->bots_play && ++game->ticks % TICKS_PER_BOT_MOVE == 0;
    enum direction direction;

    if (game->hosting && game->netcode->server_tick)
        game->netcode->server_tick(&game->server, now);
    for (int i = 0; i < game->client_count; i++) {
        struct client *client = &game->clients[i];

        game->netcode->client_tick(client, now);
        /* A bot knows no more than a player would: it steers by its own client's world. */
        if (bots_move && game->is_bot[i] && client->joined &&
            world_bot_move(&client->world, client->id, &game->dice, &direction))
            game_move(game, client, direction);
    }
}

void game_run(struct game *game, int other_fd, int wait_ms)
{
    int64_t to_tick = game->next_tick - clock_ms();
    int64_t now;

    wait_for_input(game, other_fd, to_tick < wait_ms ? to_tick : wait_ms);
    now = clock_ms();
    receive(game, now);
    if (now >= game->next_tick) {
        game->next_tick = now + TICK_MS - now % TICK_MS;
        tick(game, now);
    }
}
