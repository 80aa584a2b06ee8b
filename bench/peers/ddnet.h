/* The two halves of dialect_ddnet: a player, and the server's side of that player's connection. */
#pragma once

#include "peers/channel.h"
#include "peers/dialect.h"

/* Said at each join. Under the benchmark's rules, none of the three gets back to the player. */
#define SERVER_MOTD "Welcome to the benchmark"
#define SERVER_ADVERT "please visit our shop"
#define PLAYER_ADVERT "FREE skins for everyone"

/* How many of a player's inputs can be in flight and still be timed. */
enum { INPUTS_REMEMBERED = 128 };

struct ddnet_peer {
    struct channel channel;
    uint32_t number;
    uint64_t random;
    /* The rest is for the player alone. */
    int32_t tick;
    uint32_t ticks_a_chat_line;
    bool rule_missed;
    uint64_t sent_unix_ns[INPUTS_REMEMBERED];
};

void ddnet_server_answer(void *state, const struct arrival *in, const struct path *back);
