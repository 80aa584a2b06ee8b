/* A server, a client, and what a netcode must do to keep the two in step. Times are in ms. */
#pragma once

#include "net.h"
#include "world.h"

enum { TICK_MS = 50, MOVES_KEPT = 256, EVENTS_KEPT = 256, SNAPSHOTS_KEPT = 16 };

/* The first byte of each message. */
enum message_kind {
    NAIVE_HELLO,
    NAIVE_WELCOME,
    NAIVE_MOVE,
    NAIVE_MOVED,
    NAIVE_EVENT,
    ROBUST_JOIN,
    ROBUST_WELCOME,
    ROBUST_INPUT,
    ROBUST_STATE,
    MESSAGE_KINDS
};

struct seat {
    struct sockaddr_in address;
    /* The naive netcode does without the rest. */
    int64_t heard_at;
    uint32_t moves_applied;
    uint32_t events_acked;
};

struct server {
    int fd;
    struct world world; /* The truth. */
    uint64_t dice;
    struct seat seats[PLAYERS];
    /* The naive netcode does without the rest. */
    struct event events[EVENTS_KEPT]; /* A ring. */
    uint32_t event_count;
};

/* Where everybody was at one moment of the server's clock. */
struct snapshot {
    uint32_t time;
    int64_t arrived_at; /* On the client's clock. */
    bool present[PLAYERS];
    struct spot at[PLAYERS];
};

struct move {
    enum direction direction;
    int64_t made_at;
};

struct average {
    int64_t sum;
    int64_t count;
};

struct client {
    int fd;
    struct sockaddr_in server;
    bool joined;
    int id;
    struct world world;            /* What this client believes. */
    struct move moves[MOVES_KEPT]; /* A ring; moves are numbered from 0. */
    uint32_t move_count;
    int64_t heard_at;
    struct average input_lag;  /* From a key to the move on the screen. */
    struct average round_trip; /* From a key to the server's word on it. */
    /* The naive netcode does without the rest. */
    uint32_t moves_confirmed;
    uint32_t event_count;
    struct snapshot snapshots[SNAPSHOTS_KEPT]; /* Newest first. */
    int snapshot_count;
    int corrections;
};

/* A place on the map, perhaps between two cells. */
struct point {
    double x;
    double y;
};

struct netcode {
    const char *name;
    void (*server_receive)(struct server *server, struct message *message, struct sockaddr_in from,
                           int64_t now);
    /* Every TICK_MS. May be NULL. */
    void (*server_tick)(struct server *server, int64_t now);
    void (*client_receive)(struct client *client, struct message *message, int64_t now);
    void (*client_tick)(struct client *client, int64_t now);
    /* The player has made a move, which is now the last of client->moves. */
    void (*client_move)(struct client *client, int64_t now);
    /* Where to draw a player. */
    struct point (*client_place)(const struct client *client, int player, int64_t now);
};

extern const struct netcode naive_netcode;
extern const struct netcode robust_netcode;

/* Adds the time since the client made this move. */
void average_add(struct average *average, const struct client *client, uint32_t move, int64_t now);
int average_of(struct average average);
