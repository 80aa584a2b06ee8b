/*
 * Netcode that trusts the network. Clients pick their own id, everything is said once, and a
 * client moves only when the server says so. On a perfect link, it is flawless.
 */
#include "netcode.h"

static void broadcast(const struct server *server, const struct message *message)
{
    for (int i = 0; i < PLAYERS; i++)
        if (server->world.players[i].present)
            net_send(server->fd, message, server->seats[i].address);
}

static void announce(struct server *server, struct event event)
{
    struct message message = { 0 };

    put_byte(&message, NAIVE_EVENT);
    put_event(&message, event);
    broadcast(server, &message);
    world_apply(&server->world, event);
}

static void serve_hello(struct server *server, int id, struct sockaddr_in from)
{
    struct message reply = { 0 };

    /* A second client with the same id takes the first one's place. */
    server->seats[id].address = from;
    if (!server->world.players[id].present)
        announce(server, world_join(&server->world, id, &server->dice));
    put_byte(&reply, NAIVE_WELCOME);
    put_world(&reply, &server->world);
    net_send(server->fd, &reply, from);
}

static void serve_move(struct server *server, int id, struct message *message)
{
    enum direction direction = (enum direction)get_byte(message, DIRECTIONS);
    uint32_t move = get_u32(message);
    struct message moved = { 0 };
    struct event event;

    if (message->bad || !server->world.players[id].present ||
        !world_move(&server->world, id, direction))
        return;
    /* A step, not a place: whoever misses it stays one cell off for good. */
    put_byte(&moved, NAIVE_MOVED);
    put_byte(&moved, id);
    put_byte(&moved, (int)direction);
    put_u32(&moved, move);
    broadcast(server, &moved);
    if (world_pick_up(&server->world, id, &server->dice, &event))
        announce(server, event);
}

static void server_receive(struct server *server, struct message *message, struct sockaddr_in from,
                           int64_t now)
{
    int kind = get_byte(message, MESSAGE_KINDS);
    int id = get_byte(message, PLAYERS);

    (void)now;
    if (kind == NAIVE_HELLO && !message->bad)
        serve_hello(server, id, from);
    else if (kind == NAIVE_MOVE)
        serve_move(server, id, message);
}

/* Its one precaution: it knocks until somebody opens. */
static void client_tick(struct client *client, int64_t now)
{
    struct message message = { 0 };

    (void)now;
    if (client->joined)
        return;
    put_byte(&message, NAIVE_HELLO);
    put_byte(&message, client->id);
    net_send(client->fd, &message, client->server);
}

static void client_move(struct client *client, int64_t now)
{
    uint32_t move = client->move_count - 1;
    struct message message = { 0 };

    (void)now;
    put_byte(&message, NAIVE_MOVE);
    put_byte(&message, client->id);
    put_byte(&message, (int)client->moves[move % MOVES_KEPT].direction);
    put_u32(&message, move); /* Only to measure the lag. */
    net_send(client->fd, &message, client->server);
}

static void take_moved(struct client *client, struct message *message, int64_t now)
{
    int id = get_byte(message, PLAYERS);
    enum direction direction = (enum direction)get_byte(message, DIRECTIONS);
    uint32_t move = get_u32(message);

    if (message->bad)
        return;
    client->world.players[id].at = spot_step(client->world.players[id].at, direction);
    if (id == client->id) {
        average_add(&client->input_lag, client, move, now);
        average_add(&client->round_trip, client, move, now);
    }
}

static void client_receive(struct client *client, struct message *message, int64_t now)
{
    int kind = get_byte(message, MESSAGE_KINDS);

    if (kind == NAIVE_WELCOME && !client->joined) {
        client->world = get_world(message);
        client->joined = !message->bad;
    } else if (kind == NAIVE_MOVED) {
        take_moved(client, message, now);
    } else if (kind == NAIVE_EVENT) {
        struct event event = get_event(message);

        if (!message->bad)
            world_apply(&client->world, event);
    }
}

static struct point client_place(const struct client *client, int player, int64_t now)
{
    (void)now;
    return (struct point){ client->world.players[player].at.x, client->world.players[player].at.y };
}

const struct netcode naive_netcode = {
    "naive", server_receive, NULL, client_receive, client_tick, client_move, client_place,
};
