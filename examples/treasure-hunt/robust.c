/*
 * Netcode that expects datagrams to be late, lost, doubled and out of order.
 *
 * Events (joins, leaves and pickups) happen once, so the server repeats them until they are
 * acknowledged. Positions are never resent: the next tick brings newer ones anyway.
 */
#include "netcode.h"

#include <string.h>

enum {
    MOVES_PER_INPUT = 3,
    EVENTS_PER_STATE = 32,
    /* Others are drawn this far in the past, so two lost snapshots in a row go unnoticed. */
    INTERPOLATION_MS = 3 * TICK_MS,
    TIMEOUT_MS = 10000,
};

static void record(struct server *server, struct event event)
{
    server->events[server->event_count++ % EVENTS_KEPT] = event;
    world_apply(&server->world, event);
}

/* Ids are the server's: it knows a client by its address. Returns -1 for a stranger. */
static int find_seat(const struct server *server, struct sockaddr_in address)
{
    for (int id = 0; id < PLAYERS; id++)
        if (server->world.players[id].present && net_same(server->seats[id].address, address))
            return id;
    return -1;
}

/* A JOIN that comes twice gets the same seat twice. A full server stays silent. */
static void serve_join(struct server *server, struct sockaddr_in from, int64_t now)
{
    struct message reply = { 0 };
    int id = find_seat(server, from);

    for (int seat = 0; id < 0 && seat < PLAYERS; seat++)
        if (!server->world.players[seat].present) {
            id = seat;
            record(server, world_join(&server->world, id, &server->dice));
            server->seats[id] = (struct seat){ from, now, 0, server->event_count };
        }
    if (id < 0)
        return;
    put_byte(&reply, ROBUST_WELCOME);
    put_byte(&reply, id);
    put_u32(&reply, server->seats[id].moves_applied);
    put_u32(&reply, server->event_count);
    put_world(&reply, &server->world);
    net_send(server->fd, &reply, from);
}

static void serve_input(struct server *server, int id, struct message *message, int64_t now)
{
    struct seat *seat = &server->seats[id];
    uint32_t events_acked = get_u32(message);
    uint32_t move = get_u32(message);
    struct event event;

    if (message->bad)
        return;
    seat->heard_at = now;
    if (events_acked > seat->events_acked && events_acked <= server->event_count)
        seat->events_acked = events_acked;
    for (int i = 0; i < MOVES_PER_INPUT; i++, move++) {
        enum direction direction = (enum direction)get_byte(message, DIRECTIONS);

        /* Each move counts once at most. One that never came is skipped, not waited for. */
        if (message->bad || move < seat->moves_applied)
            continue;
        seat->moves_applied = move + 1;
        if (world_move(&server->world, id, direction) &&
            world_pick_up(&server->world, id, &server->dice, &event))
            record(server, event);
    }
}

static void server_receive(struct server *server, struct message *message, struct sockaddr_in from,
                           int64_t now)
{
    int kind = get_byte(message, MESSAGE_KINDS);
    int id = find_seat(server, from);

    if (kind == ROBUST_JOIN)
        serve_join(server, from, now);
    else if (kind == ROBUST_INPUT && id >= 0)
        serve_input(server, id, message, now);
}

static void send_state(const struct server *server, const struct seat *seat, int64_t now)
{
    struct message message = { 0 };

    put_byte(&message, ROBUST_STATE);
    put_u32(&message, (uint32_t)now);
    for (int id = 0; id < PLAYERS; id++) {
        put_byte(&message, server->world.players[id].present);
        put_spot(&message, server->world.players[id].at);
    }
    put_u32(&message, seat->moves_applied);
    put_u32(&message, seat->events_acked);
    for (uint32_t i = 0; i < EVENTS_PER_STATE && seat->events_acked + i < server->event_count; i++)
        put_event(&message, server->events[(seat->events_acked + i) % EVENTS_KEPT]);
    net_send(server->fd, &message, seat->address);
}

static void server_tick(struct server *server, int64_t now)
{
    for (int id = 0; id < PLAYERS; id++) {
        const struct seat *seat = &server->seats[id];

        if (!server->world.players[id].present)
            continue;
        if (now - seat->heard_at > TIMEOUT_MS ||
            server->event_count - seat->events_acked > EVENTS_KEPT)
            record(server, (struct event){ .kind = LEFT, .player = id });
        else
            send_state(server, seat, now);
    }
}

/* It carries the last few moves, so that one lost datagram costs none of them. */
static void send_input(const struct client *client)
{
    uint32_t move = client->moves_confirmed;
    struct message message = { 0 };

    if (client->move_count - move > MOVES_PER_INPUT)
        move = client->move_count - MOVES_PER_INPUT;
    put_byte(&message, ROBUST_INPUT);
    put_u32(&message, client->event_count);
    put_u32(&message, move);
    for (; move != client->move_count; move++)
        put_byte(&message, (int)client->moves[move % MOVES_KEPT].direction);
    net_send(client->fd, &message, client->server);
}

static void client_tick(struct client *client, int64_t now)
{
    struct message message = { 0 };

    if (now - client->heard_at > TIMEOUT_MS)
        client->joined = false;
    if (client->joined) {
        send_input(client);
        return;
    }
    put_byte(&message, ROBUST_JOIN);
    net_send(client->fd, &message, client->server);
}

/* Prediction: the move shows at once, by the same rule that the server will apply. */
static void client_move(struct client *client, int64_t now)
{
    uint32_t move = client->move_count - 1;

    world_move(&client->world, client->id, client->moves[move % MOVES_KEPT].direction);
    average_add(&client->input_lag, client, move, now);
    send_input(client);
}

/* Reconciliation: start from the server's word, and replay the moves that it has not seen yet. */
static void reconcile(struct client *client, const struct snapshot *snapshot, uint32_t confirmed,
                      int64_t now)
{
    for (int id = 0; id < PLAYERS; id++)
        client->world.players[id].at = snapshot->at[id];
    while (client->moves_confirmed < confirmed && client->moves_confirmed < client->move_count)
        average_add(&client->round_trip, client, client->moves_confirmed++, now);
    for (uint32_t move = client->moves_confirmed; move != client->move_count; move++)
        world_move(&client->world, client->id, client->moves[move % MOVES_KEPT].direction);
}

/* Each event is applied once and in order, however often it comes. */
static void take_events(struct client *client, struct message *message)
{
    for (uint32_t number = get_u32(message);; number++) {
        struct event event = get_event(message);

        if (message->bad)
            return;
        if (number == client->event_count) {
            world_apply(&client->world, event);
            client->event_count++;
        }
    }
}

static void take_state(struct client *client, struct message *message, int64_t now)
{
    struct spot predicted = client->world.players[client->id].at;
    struct snapshot snapshot = { .time = get_u32(message), .arrived_at = now };
    uint32_t confirmed;

    for (int id = 0; id < PLAYERS; id++) {
        snapshot.present[id] = get_byte(message, 2);
        snapshot.at[id] = get_spot(message);
    }
    confirmed = get_u32(message);
    /* One that was overtaken has nothing new to say. */
    if (message->bad ||
        (client->snapshot_count > 0 && (int32_t)(snapshot.time - client->snapshots[0].time) <= 0))
        return;
    memmove(client->snapshots + 1, client->snapshots, (SNAPSHOTS_KEPT - 1) * sizeof snapshot);
    client->snapshots[0] = snapshot;
    client->snapshot_count += client->snapshot_count < SNAPSHOTS_KEPT;
    take_events(client, message);
    reconcile(client, &snapshot, confirmed, now);
    client->corrections += spot_distance(predicted, client->world.players[client->id].at) > 0;
}

static void client_receive(struct client *client, struct message *message, int64_t now)
{
    int kind = get_byte(message, MESSAGE_KINDS);

    if (kind == ROBUST_STATE && client->joined) {
        take_state(client, message, now);
    } else if (kind == ROBUST_WELCOME && !client->joined) {
        client->id = get_byte(message, PLAYERS);
        client->move_count = client->moves_confirmed = get_u32(message);
        client->event_count = get_u32(message);
        client->world = get_world(message);
        client->snapshot_count = 0;
        client->joined = !message->bad;
    }
}

/* How far a snapshot lies ahead of the moment to draw. The quickest of late sets the clock. */
static double lead_of(const struct client *client, const struct snapshot *snapshot, int64_t now)
{
    int64_t age = INT64_MIN;

    for (int i = 0; i < client->snapshot_count; i++) {
        const struct snapshot *other = &client->snapshots[i];
        int64_t by_other = now - other->arrived_at + (int32_t)(other->time - snapshot->time);

        age = by_other > age ? by_other : age;
    }
    return (double)(INTERPOLATION_MS - age);
}

/* Interpolation: another player is drawn between the two snapshots around the moment to draw. */
static struct point client_place(const struct client *client, int player, int64_t now)
{
    struct spot latest = client->world.players[player].at;
    struct point point = { latest.x, latest.y };

    for (int i = 0; player != client->id && i + 1 < client->snapshot_count; i++) {
        const struct snapshot *newer = &client->snapshots[i];
        const struct snapshot *older = newer + 1;
        double back = lead_of(client, newer, now) / (newer->time - older->time);

        if (back <= 0 || !older->present[player])
            break;
        back = back < 1 ? back : 1;
        point.x = newer->at[player].x + back * (older->at[player].x - newer->at[player].x);
        point.y = newer->at[player].y + back * (older->at[player].y - newer->at[player].y);
    }
    return point;
}

const struct netcode robust_netcode = {
    "robust", server_receive, server_tick, client_receive, client_tick, client_move, client_place,
};
