/*
 * A game's saved state is damaged, restored, and then given traffic. The input is a byte that picks
 * the game and the way back, a count, that many patches of three bytes (place and value), and then
 * records of a byte that chooses what happens, two numbers, a length and that many bytes.
 */
#include "fuzz.h"

#include "base/saved.h"
#include "config/defaults.h"
#include "engine/call.h"
#include "engine/lifecycle.h"
#include "games/ddnet/state.h"
#include "games/game.h"
#include "support/ddnet_chatter.h"
#include "support/idtech3.h"

#include <stdlib.h>
#include <string.h>

#define CLIENT "192.0.2.1:5000"
#define BROWSER "192.0.2.9:5000"

enum { STEPS_MAX = 64 };
enum step { AS_IT_IS, VITAL, ORDER, WAIT, ANSWER, STEPS };

/* Leaves chunks of every kind unacknowledged, and a query waiting. */
static struct world *ddnet_scene(const struct ddnet_wire *wire, bool with_cookie)
{
    static const char query[] = "xe\0\0\0\0\xff\xff\xff\xffgie3\1";
    struct world *world = world_new(route_spec_new(with_cookie ? &ddnet_game : &auto_game));
    struct rule *rate = world_add_rule(world, DDNET_CL_SAY, NULL, RULE_LOG, NULL);
    struct chatter chatter = { 0 };

    rate->over_count = 5;
    rate->over_ns = NS_PER_S;
    world_settings(world)->allow_sixup = world_settings(world)->registers = true;
    if (with_cookie && wire == &ddnet_wire_06)
        world_settings(world)->cookies = DDNET_COOKIES_ALWAYS;
    chatter_add_rules(world);
    chatter.pair = world_connect_over(world, CLIENT, wire);
    pair_send(chatter.pair, UP, "CL_STARTINFO alice clan -1");
    world->loss_percent = 50;
    for (unsigned line = 0; line < 12; line++) {
        chatter_say(&chatter, UP, with_cookie ? line % CHATTER_KINDS : line % 2, 0);
        chatter_say(&chatter, DOWN, CHATTER_PLAIN, 0);
        world_run(world, 20);
    }
    chatter_verify(&chatter, false);
    fake_deliver(world->host, BROWSER, UP, query, sizeof query - 1);
    return world;
}

static struct fake_host *idtech3_scene(void)
{
    struct fake_host *host = q3_start(q3_spec(), 40);

    q3_join(host, CLIENT, 7);
    q3_join(host, BROWSER, 8);
    fake_close(host, fake_session(host, BROWSER));
    q3_say(host, BROWSER, UP, "getinfo x");
    return host;
}

static void damage(struct writer *state, struct reader patches)
{
    uint16_t place;
    uint8_t value;

    while (reader_be16(&patches, &place) && reader_u8(&patches, &value))
        state->data[place % state->len] = value;
}

/* Returns whether it was taken. */
static bool come_back(struct fake_host *host, bool crashed, struct reader patches)
{
    const struct protocol *protocol = host->shard->protocol;
    struct session *session = fake_session(host, CLIENT);
    struct call route = call_for_shard(host->shard, NULL);
    struct call call = call_for_session(session);
    struct saved saved;
    struct writer state = { 0 };

    saved_start_saving(&saved, NULL, 0);
    for (int pass = 0; pass < 2; pass++) {
        if (saved_enter(&saved, 1, !crashed)) {
            protocol->route_keep(&route.ctx, &saved);
            saved_leave(&saved);
        }
        if (saved_enter(&saved, 2, true)) {
            (crashed ? protocol->keep_for_crash : protocol->keep)(&call.ctx, &saved);
            saved_leave(&saved);
        }
        if (saved.restoring)
            break;
        state = saved.out;
        damage(&state, patches);
        protocol->close(&call.ctx);
        protocol->route_close(&route.ctx);
        if (saved.failed || !protocol->route_open(&route.ctx))
            abort();
        saved_start_restoring(&saved, state.data, state.len);
    }
    free(state.data);
    if (saved.failed && patches.len == 0)
        abort();
    if (saved.failed)
        return false;
    protocol->route_changed(&route.ctx);
    protocol->resume(&call.ctx, crashed);
    call_finish(&route);
    call_finish(&call);
    lifecycle_settle(session);
    return true;
}

/* With the tokens that were restored, and numbers near those. */
static void send_vital(struct fake_host *host, const struct session *session,
                       enum direction direction, const uint8_t numbers[2], struct reader body)
{
    const struct ddnet_player *player = session->view.state;
    uint64_t sequence = player->streams[direction].taken + (uint64_t)(int8_t)numbers[0];
    uint64_t ack = player->streams[direction_reverse(direction)].acked + numbers[1] / 2;
    bool has_cookie = player->translates_token && player->dialect != DDNET_DIALECT_SIXUP;
    uint8_t data[DDNET_DATAGRAM_MAX];
    struct writer w = writer_of(data, sizeof data);

    ddnet_packet_begin(&w, player->wire);
    ddnet_chunk_write(
        &w, player->wire,
        &(struct ddnet_chunk){ body.data, (uint16_t)body.len, sequence % DDNET_SEQUENCES, true });
    ddnet_packet_seal(&w, player->wire,
                      &(struct ddnet_header){ .resend = numbers[1] % 2,
                                              .ack = ack % DDNET_SEQUENCES,
                                              .chunk_count = 1 },
                      player->tokens[has_cookie ? direction_reverse(direction) : direction]);
    fake_deliver(host, CLIENT, direction, data, w.len);
}

static void play(struct fake_host *host, bool is_ddnet, struct reader r)
{
    const uint8_t *numbers;
    struct reader bytes;
    uint8_t choice;
    uint8_t len;

    for (int steps = 0;
         steps < STEPS_MAX && reader_u8(&r, &choice) && reader_take(&r, 2, &numbers) &&
         reader_u8(&r, &len) && reader_part(&r, len, &bytes);
         steps++) {
        struct session *session = fake_session(host, CLIENT);
        enum direction direction = choice / STEPS % DIRECTIONS;
        enum step step = choice % STEPS;
        bool is_live = session && session->state == SESSION_LIVE;

        if (step == VITAL && !is_ddnet)
            q3_play(host, CLIENT, direction, numbers[0]);
        else if (step == VITAL && session && session->view.state)
            send_vital(host, session, direction, numbers, bytes);
        else if (step == ORDER && is_live)
            fake_order(host, session,
                       &(struct order){ numbers[0] % (ORDER_RENAME + 1), "why",
                                        &(struct sanction){ 0 }, .destination = "novice" });
        else if (step == WAIT)
            fake_advance(host, 10 * NS_PER_MS * numbers[0]);
        else if (step == ANSWER)
            fake_answer(host, bytes.data, bytes.len);
        else
            fake_deliver(host, numbers[0] % 2 ? BROWSER : CLIENT, direction, bytes.data, bytes.len);
    }
    fake_advance(host, 5 * NS_PER_S);
    fake_stop(host);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader r = reader_of(data, size);
    struct world *world = NULL;
    struct fake_host *host;
    struct reader patches;
    uint8_t choice;
    uint8_t count;

    if (!reader_u8(&r, &choice) || !reader_u8(&r, &count) ||
        !reader_part(&r, 3 * (size_t)count, &patches))
        return 0;
    if (choice / 8 % 4 != 3)
        world = ddnet_scene(choice & 2 ? &ddnet_wire_07 : &ddnet_wire_06, choice & 4);
    host = world ? world->host : idtech3_scene();
    if (come_back(host, choice & 1, patches))
        play(host, world, r);
    if (world)
        world_free(world);
    else
        fake_host_free(host);
    return 0;
}
