/*
 * Peers that know the token and send anything, on a hub with rules. Each record of the input is a
 * byte that chooses what happens, a length, and that many bytes.
 */
#include "fuzz.h"

#include "config/defaults.h"
#include "games/common/cookie.h"
#include "games/ddnet/settings.h"
#include "games/game.h"
#include "relay/remote.h"
#include "support/ddnet_chatter.h"

#include <stdlib.h>

#define CLIENT "192.0.2.1:5000"

enum step { AS_IT_IS, WITH_TOKEN, NEXT_VITAL, NOT_VITAL, ORDER, REPLY, WAIT, ECHO, STEPS };

static void send_chunk(struct world *world, enum direction direction, struct ddnet_chunk chunk)
{
    const struct ddnet_peer *sender = &world->pairs[0].ends[direction];
    uint8_t data[DDNET_DATAGRAM_MAX];
    struct writer w = writer_of(data, sizeof data);

    ddnet_packet_begin(&w, sender->wire);
    ddnet_chunk_write(&w, sender->wire, &chunk);
    ddnet_packet_seal(&w, sender->wire, &(struct ddnet_header){ .chunk_count = 1 },
                      sender->sends_token);
    fake_deliver(world->host, CLIENT, direction, data, w.len);
}

static void send_with_token(struct world *world, enum direction direction, struct reader bytes)
{
    const struct ddnet_peer *sender = &world->pairs[0].ends[direction];
    uint8_t data[DDNET_DATAGRAM_MAX];
    struct writer w = writer_of(data, sizeof data);
    size_t before = sender->wire->trailer_bytes ? bytes.len : MIN(bytes.len, DDNET_HEADER_BYTES);

    writer_bytes(&w, bytes.data, before);
    writer_be32(&w, sender->sends_token);
    writer_bytes(&w, bytes.data + before, bytes.len - before);
    fake_deliver(world->host, CLIENT, direction, data, w.len);
}

/* The client starts afresh with a cookie, and its later packets carry that. */
static void echo_cookie(struct world *world)
{
    struct fake_host *host = world->host;
    struct ddnet_peer *client = &world->pairs[0].ends[UP];
    struct peer peer = { fake_addr(CLIENT), host->shard->view.listen };
    uint8_t data[DDNET_SIXUP_REQUEST_BYTES];
    struct writer w = writer_of(data, sizeof data);

    world_settings(world)->cookies = DDNET_COOKIES_ALWAYS;
    fake_reload(host, NULL);
    client->sends_token = cookie_make(&host->shard->view.cookie_key, &peer, host->now_ns);
    if (client->wire == &ddnet_wire_07)
        ddnet_sixup_control_write(&w, UP, DDNET_CONNECT, client->sends_token, client->takes_token);
    else
        ddnet_control_write(&w, client->wire, DDNET_ACCEPT, 0, NULL, client->sends_token);
    fake_deliver(host, CLIENT, UP, data, w.len);
}

static void give_order(struct fake_host *host, size_t choice)
{
    struct session *session = fake_session(host, CLIENT);
    struct sanction ban = { .reason = "full" };
    struct order order = { choice % (ORDER_RENAME + 1), "reserved", &ban, .destination = "novice",
                           .port = 8304 };

    if (!session || session->state != SESSION_LIVE)
        return;
    if (order.kind == ORDER_CHECK_MUTE)
        fake_mute(host, CLIENT, sanctions_count(host->sanctions, SANCTION_MUTE) ? NULL : &ban);
    fake_order(host, session, &order);
}

static void give_reply(struct fake_host *host, size_t choice)
{
    struct command_result result = { choice % (COMMAND_FAILED + 1) };

    /* Only the first session submits commands whose replies are tried here. */
    if (host->command_count > 0)
        route_reply(host->route, 1, &host->commands[0], &result);
}

static struct world *hub_new(const struct ddnet_wire *wire, bool strict)
{
    struct world *world = world_new(route_spec_new(strict ? &ddnet_game : &auto_game));
    struct portal *portal = malloc(sizeof *portal);

    if (!portal)
        abort();
    *portal = (struct portal){ "novice", 0, 12 };
    world_settings(world)->portals = portal;
    world_settings(world)->portal_count = 1;
    world->host->shard->view.records_inputs = true;
    if (strict)
        chatter_add_rules(world);
    world_settings(world)->allow_sixup = wire == &ddnet_wire_07;
    world_connect_over(world, CLIENT, wire);
    return world;
}

static void play(const struct ddnet_wire *wire, const uint8_t *data, size_t size)
{
    struct reader r = reader_of(data, size);
    uint16_t sequences[DIRECTIONS] = { 0 };
    struct reader bytes;
    struct world *world;
    uint8_t choice;
    uint8_t len;

    reader_u8(&r, &choice);
    world = hub_new(wire, choice % 2);
    while (reader_u8(&r, &choice) && reader_u8(&r, &len) && reader_part(&r, len, &bytes)) {
        enum direction direction = choice / STEPS % DIRECTIONS;
        enum step step = choice % STEPS;

        if (step == AS_IT_IS)
            fake_deliver(world->host, CLIENT, direction, bytes.data, len);
        else if (step == WITH_TOKEN)
            send_with_token(world, direction, bytes);
        else if (step == NEXT_VITAL)
            send_chunk(world, direction,
                       (struct ddnet_chunk){ bytes.data, len, ++sequences[direction], true });
        else if (step == NOT_VITAL)
            send_chunk(world, direction, (struct ddnet_chunk){ bytes.data, len });
        else if (step == ORDER)
            give_order(world->host, choice / STEPS);
        else if (step == REPLY)
            give_reply(world->host, choice / STEPS);
        else if (step == ECHO)
            echo_cookie(world);
        else
            fake_advance(world->host, NS_PER_MS * 10 * choice);
    }
    world_free(world);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    play(&ddnet_wire_06, data, size);
    play(&ddnet_wire_07, data, size);
    return 0;
}
