#include "support/ddnet_world.h"

#include "base/random.h"
#include "games/ddnet/ddnet.h"
#include "games/ddnet/settings.h"
#include "relay/remote.h"
#include "support/fast_path.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { TICK_MS = 20, A_FEW_PACKETS_MS = 3 * TICK_MS, RULES_MAX = 16 };

struct world *world_new(struct route_spec *spec)
{
    struct world *world = calloc(1, sizeof *world);

    assert(world && spec);
    world->host = fake_host_new(spec);
    return world;
}

void world_free(struct world *world)
{
    for (struct flight *flight; (flight = world->flights); free(flight))
        world->flights = flight->next;
    for (size_t i = 0; i < world->pair_count; i++) {
        ddnet_peer_reset(&world->pairs[i].ends[UP]);
        ddnet_peer_reset(&world->pairs[i].ends[DOWN]);
    }
    fake_host_free(world->host);
    free(world);
}

struct ddnet_settings *world_settings(struct world *world)
{
    return ddnet_settings_of(world->host->shard->spec);
}

struct rule *world_add_rule(struct world *world, unsigned message, const char *contains,
                            enum rule_action action, const char *argument)
{
    struct ddnet_settings *settings = world_settings(world);
    struct rule *rule;

    if (!settings->rules) {
        settings->rules = rule_set_new(RULES_MAX);
        assert(settings->rules);
        settings->rules->count = 0;
    }
    assert(settings->rules->count < RULES_MAX);
    rule = &settings->rules->rules[settings->rules->count++];
    *rule = (struct rule){
        .name = strdup("test"),
        .id = settings->rules->count,
        .directions = { ddnet_message_travels(message, UP), ddnet_message_travels(message, DOWN) },
        .message = message,
        .contains = contains ? strdup(contains) : NULL,
        .action = action,
        .argument = argument ? strdup(argument) : NULL,
    };
    fake_reload(world->host, NULL);
    return rule;
}

static bool chance(struct world *world, unsigned percent)
{
    return random_next(&world->random) % 100 < percent;
}

static void schedule(struct world *world, struct flight *flight)
{
    struct flight **place = &world->flights;

    while (*place && (*place)->due_ns <= flight->due_ns)
        place = &(*place)->next;
    flight->next = *place;
    *place = flight;
}

static void launch(struct pair *pair, enum direction direction, bool past_proxy,
                   const uint8_t *data, size_t len)
{
    struct world *world = pair->world;

    for (int copies = 1 + chance(world, world->duplicate_percent); copies > 0; copies--) {
        struct flight *flight;
        uint64_t due_ns =
            world->host->now_ns + random_next(&world->random) % (world->jitter_ns + 1);

        if (chance(world, world->loss_percent))
            continue;
        flight = malloc(sizeof *flight + len);
        assert(flight);
        *flight = (struct flight){ NULL, due_ns, pair, direction, past_proxy, len };
        memcpy(flight->data, data, len);
        schedule(world, flight);
    }
}

static void transmit(struct ddnet_peer *peer, const uint8_t *data, size_t len)
{
    struct pair *pair = peer->arg;

    launch(pair, peer == &pair->ends[UP] ? UP : DOWN, false, data, len);
}

static struct pair *pair_at(struct world *world, const struct addr *client)
{
    for (size_t i = 0; i < world->pair_count; i++) {
        if (strcmp(world->pairs[i].address, addr_text(client).text) == 0)
            return &world->pairs[i];
    }
    abort();
}

/* Puts what has left the proxy on the network. `cause` may be NULL. */
static void collect(struct world *world, const struct flight *cause)
{
    bool forwarded = false;

    for (enum direction direction = UP; direction <= DOWN; direction++) {
        for (const struct fake_datagram *d;
             (d = fake_take(world->host, (enum fake_exit)direction));) {
            if (cause && cause->len == d->len && memcmp(cause->data, d->data, d->len) == 0)
                forwarded = true;
            else
                world->changed++;
            launch(pair_at(world, &d->client), direction, true, d->data, d->len);
        }
    }
    world->changed += cause && !forwarded;
}

void world_offload(struct world *world, uint64_t lateness_ns)
{
    world->offloads = true;
    world->lateness_ns = lateness_ns;
}

static void pass_kernel(struct world *world, struct flight *flight)
{
    struct fast_path path = fake_fast_path(world->host, flight->pair->address, flight->direction);

    if (fake_forward(&path, flight->data, flight->len)) {
        world->in_kernel++;
        launch(flight->pair, flight->direction, true, flight->data, flight->len);
        free(flight);
        return;
    }
    flight->past_kernel = true;
    flight->due_ns = world->host->now_ns + world->lateness_ns;
    schedule(world, flight);
}

void world_deliver(struct world *world)
{
    collect(world, NULL);
    while (world->flights && world->flights->due_ns <= world->host->now_ns) {
        struct flight *flight = world->flights;
        struct pair *pair = flight->pair;

        world->flights = flight->next;
        if (world->offloads && !flight->past_proxy && !flight->past_kernel) {
            pass_kernel(world, flight);
            continue;
        }
        if (flight->past_proxy) {
            ddnet_peer_receive(&pair->ends[direction_reverse(flight->direction)], flight->data,
                               flight->len);
        } else {
            fake_deliver(world->host, pair->address, flight->direction, flight->data, flight->len);
            collect(world, flight);
            if (world->upgrade_percent && chance(world, world->upgrade_percent)) {
                fake_upgrade(world->host);
                world->upgrades++;
            }
        }
        free(flight);
    }
}

static void play(struct pair *pair)
{
    pair->ends[UP].plays = pair->ends[DOWN].plays = true;
    ddnet_peer_queue(&pair->ends[UP], ddnet_body_in(pair->wire, "INPUT 1 2 4 0"), false);
    ddnet_peer_queue(&pair->ends[DOWN], ddnet_body_in(pair->wire, "INPUTTIMING 2 10"), false);
    ddnet_peer_queue(&pair->ends[DOWN], ddnet_body_in(pair->wire, "SNAPEMPTY"), false);
}

void world_run(struct world *world, unsigned ms)
{
    for (unsigned elapsed = 0; elapsed < ms; elapsed += TICK_MS) {
        for (size_t i = 0; i < world->pair_count; i++) {
            if (world->offloads)
                play(&world->pairs[i]);
            ddnet_peer_flush(&world->pairs[i].ends[UP], world->host->now_ns);
            ddnet_peer_flush(&world->pairs[i].ends[DOWN], world->host->now_ns);
        }
        world_deliver(world);
        fake_advance(world->host, TICK_MS * NS_PER_MS);
    }
    world_deliver(world);
}

static void shake(struct pair *pair, enum direction direction, const char *data, size_t len)
{
    struct fake_host *host = pair->world->host;

    if (fake_deliver(host, pair->address, direction, data, len) != DROP_NONE ||
        fake_drain(host, (enum fake_exit)direction) != 1)
        abort();
}

/* The server's first KEEPALIVE is what shows that it has taken the connection. */
static void shake_sixup(struct pair *pair)
{
    char connect[520] = "\4\0\0\x5e\x71\xa0\xc3\1abcd";
    char accept[] = "\4\0\0abcd\2\x5e\x71\xa0\xc3";
    char keepalive[] = "\4\0\0abcd";
    /* A client draws a new token each time. */
    uint32_t token = pair->ends[UP].takes_token = ++pair->ends[DOWN].sends_token;

    connect[11] = accept[6] = keepalive[6] = (char)token;
    shake(pair, UP, connect, sizeof connect);
    shake(pair, DOWN, accept, sizeof accept - 1);
    shake(pair, DOWN, keepalive, sizeof keepalive);
}

static void shake_by_cookie(struct pair *pair)
{
    struct fake_host *host = pair->world->host;
    uint8_t accept[] = { 0x10, 0, 0, DDNET_ACCEPT, 0, 0, 0, 0 };
    struct reader cookie = reader_of(accept + 4, DDNET_TOKEN_BYTES);

    fake_deliver(host, pair->address, UP, "\x10\0\0\1TKEN\xff\xff\xff\xff", 12);
    memcpy(accept + 4, fake_take(host, FAKE_PUBLIC)->data + 8, DDNET_TOKEN_BYTES);
    fake_deliver(host, pair->address, UP, accept, sizeof accept);
    fake_deliver(host, pair->address, DOWN, "\x10\0\0\2TKEN\x5e\x71\xa0\xc3", 12);
    fake_deliver(host, pair->address, DOWN, "\x10\0\0\0\x5e\x71\xa0\xc3", 8);
    if (fake_drain(host, FAKE_UP) != 2 || fake_drain(host, FAKE_DOWN) != 1)
        abort();
    reader_be32(&cookie, &pair->ends[UP].sends_token);
    pair->ends[UP].takes_token = pair->ends[UP].sends_token;
}

void pair_rejoin(struct pair *pair)
{
    if (pair->wire == &ddnet_wire_06 && pair->world->host->shard->view.answers_handshakes) {
        shake_by_cookie(pair);
    } else if (pair->wire == &ddnet_wire_07) {
        shake_sixup(pair);
    } else {
        shake(pair, UP, "\x10\0\0\1TKEN\xff\xff\xff\xff", 12);
        shake(pair, DOWN, "\x10\0\0\2TKEN\x5e\x71\xa0\xc3", 12);
        shake(pair, UP, "\x10\0\0\3\x5e\x71\xa0\xc3", 8);
    }
    ddnet_peer_reset(&pair->ends[UP]);
    ddnet_peer_reset(&pair->ends[DOWN]);
}

struct pair *world_connect(struct world *world, const char *address)
{
    return world_connect_over(world, address, &ddnet_wire_06);
}

struct pair *world_connect_over(struct world *world, const char *address,
                                const struct ddnet_wire *wire)
{
    struct pair *pair;

    assert(world->pair_count < WORLD_PAIRS_MAX);
    pair = &world->pairs[world->pair_count++];
    pair->world = world;
    pair->address = address;
    for (enum direction direction = UP; direction <= DOWN; direction++) {
        pair->ends[direction].transmit = transmit;
        pair->ends[direction].arg = pair;
        pair->ends[direction].wire = wire;
        pair->ends[direction].sends_token = pair->ends[direction].takes_token = DDNET_PEER_TOKEN;
    }
    pair->wire = wire;
    if (wire == &ddnet_wire_07)
        pair->ends[DOWN].sends_token = DDNET_PEER_CLIENT_TOKEN - 1;
    pair_rejoin(pair);
    return pair;
}

struct pair *world_join(struct world *world, const char *address, const char *name, int version)
{
    struct pair *pair = world_connect(world, address);

    pair_send(pair, UP, "clientver@ddnet.tw %d DDNet", version);
    pair_send(pair, UP, "INFO 0.6 ");
    pair_send(pair, DOWN, "MAP_CHANGE hub 1 597");
    pair_send(pair, UP, "CL_STARTINFO %s clan -1 default 0 0 0", name);
    pair_send(pair, UP, "ENTERGAME");
    pair_heard(pair, UP);
    pair_heard(pair, DOWN);
    return pair;
}

void pair_send_body(struct pair *pair, enum direction direction, struct ddnet_body body)
{
    ddnet_peer_queue(&pair->ends[direction], body, true);
    world_run(pair->world, A_FEW_PACKETS_MS);
}

const char *pair_heard(struct pair *pair, enum direction direction)
{
    return ddnet_peer_take_heard(&pair->ends[direction_reverse(direction)]);
}

struct session *pair_session(struct pair *pair)
{
    return fake_session(pair->world->host, pair->address);
}

bool pair_order(struct pair *pair, struct order order)
{
    bool obeyed;

    order.reason = order.reason ? order.reason : "";
    obeyed = fake_order(pair->world->host, pair_session(pair), &order);
    world_deliver(pair->world);
    return obeyed;
}

void pair_reply(struct pair *pair, struct command_result result)
{
    struct fake_host *host = pair->world->host;

    assert(host->command_count > 0 && host->command_count <= FAKE_RECORDS_MAX);
    route_reply(host->route, pair_session(pair)->view.id, &host->commands[host->command_count - 1],
                &result);
    world_deliver(pair->world);
}
