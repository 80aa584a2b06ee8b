/* When a route answers handshakes itself, and what strangers can still get to its server. */
#include "support/ddnet_fixture.h"

#include "base/random.h"
#include "games/ddnet/handshake/flood.h"

#include <stdio.h>
#include <string.h>

#define CONNECT "\x10\0\0\1TKEN\xff\xff\xff\xff"
#define CONNLESS "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"

static const uint8_t sixup_request[520] = "\4\0\0\xff\xff\xff\xff\5abcd";
static const uint8_t sixup_connect[520] = "\4\0\0nope\1abcd";

static enum drop forge(struct fake_host *host, unsigned n, const uint8_t *data, size_t len)
{
    char client[32];

    snprintf(client, sizeof client, "10.%u.%u.%u:5000", n >> 16 & 255, n >> 8 & 255, n & 255);
    return fake_deliver(host, client, UP, data, len);
}

static void flood(struct fake_host *host)
{
    for (unsigned n = 0; n < 2 * DDNET_FLOOD_BURST; n++)
        forge(host, n, BYTES(CONNECT));
    fake_drain(host, FAKE_PUBLIC);
}

static void set_cookies(struct world *world, enum ddnet_cookies cookies)
{
    world_settings(world)->cookies = cookies;
    fake_reload(world->host, NULL);
}

static void a_flood_goes_on_through_an_upgrade(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;

    flood(host);
    fake_upgrade(host);
    fake_advance(host, DDNET_FLOOD_CALM_NS - NS_PER_S);
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES(CONNECT)), DROP_ANSWERED);
    fake_advance(host, 3 * NS_PER_S);
    assert_contains(host->log, "the handshake flood is over");
    assert_int_equal(host->shard->view.floods, 1);
}

static void a_flood_is_answered_until_it_has_been_calm_for_a_while(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;

    flood(host);
    assert_int_equal(fake_drain(host, FAKE_UP), DDNET_FLOOD_BURST);
    assert_non_null(strstr(host->log, "handshake flood: "));
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES(CONNECT)), DROP_ANSWERED);
    assert_int_equal(fake_take(host, FAKE_PUBLIC)->len, sizeof CONNECT - 1);
    assert_null(fake_session(host, ALICE));

    fake_advance(host, DDNET_FLOOD_CALM_NS - NS_PER_S);
    assert_true(host->shard->view.flooded);
    fake_advance(host, 2 * NS_PER_S);
    assert_non_null(strstr(host->log, "the handshake flood is over seconds=0 cookies=65"));
    assert_int_equal(host->shard->view.floods, 1);
    assert_passes(*state, ALICE, UP, BYTES(CONNECT));
}

static void players_who_finish_their_handshake_are_no_flood(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;

    for (unsigned port = 1; port <= 3 * DDNET_FLOOD_BURST; port++) {
        char client[32];

        snprintf(client, sizeof client, "192.0.2.1:%u", port);
        assert_passes(*state, client, UP, BYTES(CONNECT));
        assert_passes(*state, client, DOWN, BYTES("\x10\0\0\2TKEN" TOKEN));
        assert_passes(*state, client, UP, BYTES("\x10\0\0\3" TOKEN));
    }
    assert_int_equal(host->shard->view.floods, 0);
}

static void a_flood_in_a_players_name_is_one_too_and_leaves_them_alone(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);

    for (int i = 0; i < 1000; i++)
        fake_deliver(host, ALICE, UP, BYTES(CONNECT));
    assert_int_equal(fake_drain(host, FAKE_UP), DDNET_FLOOD_BURST);
    pair_send(alice, UP, "CL_SAY 0 hello");
    assert_heard(alice, UP, "CL_SAY 0 hello\n");
    assert_int_equal(alice->world->changed, 0);
}

static void the_kernels_answers_keep_a_flood_going(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;

    flood(host);
    for (int second = 0; second < 30; second++) {
        host->shard->view.kernel_handshakes += 1000;
        fake_advance(host, NS_PER_S);
        assert_true(host->shard->view.answers_handshakes);
    }
    fake_advance(host, DDNET_FLOOD_CALM_NS + NS_PER_S);
    assert_false(host->shard->view.answers_handshakes);
    assert_non_null(strstr(host->log, "cookies=30064"));
}

static void a_server_that_may_be_another_games_gets_all(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;

    set_cookies(*state, DDNET_COOKIES_ALWAYS);
    flood(host);
    assert_int_equal(fake_drain(host, FAKE_UP), 2 * DDNET_FLOOD_BURST);
    assert_int_equal(fake_drain(host, FAKE_ASKED), 1);
    assert_passes(*state, "10.0.0.1:5000", DOWN, BYTES("\x10\0\0\2TKEN" TOKEN));
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES(CONNECT)), DROP_ANSWERED);
}

static void a_reload_turns_cookies_on_and_off(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;

    set_cookies(*state, DDNET_COOKIES_ALWAYS);
    assert_int_equal(fake_deliver(host, ALICE, UP, BYTES(CONNECT)), DROP_ANSWERED);
    assert_false(host->shard->view.flooded);
    flood(host);
    assert_true(host->shard->view.flooded);
    set_cookies(*state, DDNET_COOKIES_OFF);
    assert_non_null(strstr(host->log, "no longer answered"));
    flood(host);
    assert_int_equal(fake_drain(host, FAKE_UP), 2 * DDNET_FLOOD_BURST);
    assert_false(host->shard->view.flooded);
}

static void forge_anything(struct fake_host *host, uint64_t *random)
{
    uint64_t dice[4] = { random_next(random), random_next(random), random_next(random) };
    /* Half of it is in the name of those who got a session before the flood was noticed. */
    unsigned n = (unsigned)(dice[0] % 2 ? dice[1] % DDNET_FLOOD_BURST : dice[1]);
    const struct reader kinds[] = {
        reader_of(BYTES(CONNECT)),
        reader_of(BYTES("\x10\0\0\1")),
        reader_of(BYTES("\x10\0\0\3nope")),
        reader_of(sixup_request, sizeof sixup_request),
        reader_of(sixup_connect, sizeof sixup_connect),
        reader_of(BYTES(CONNLESS "gie3\1")),
        reader_of(BYTES(CONNLESS "what")),
        reader_of(dice, sizeof dice),
    };
    const struct reader *kind = &kinds[dice[2] % ARRAY_LEN(kinds)];

    forge(host, n, kind->data, kind->len);
}

static void the_server_gets_little_of_a_mixed_flood_but_its_masters_challenge(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    uint64_t random = 1;

    world_connect(*state, ALICE);
    world_settings(*state)->allow_sixup = true;
    flood(host);
    for (int second = 0; second < 6; second++) {
        world_settings(*state)->query_cache = second < 3;
        fake_drain(host, FAKE_UP);
        for (int ms = 0; ms < 1000; ms++) {
            for (int i = 0; i < 4; i++)
                forge_anything(host, &random);
            fake_advance(host, NS_PER_MS);
            fake_deliver(host, ALICE, DOWN, BYTES("\x10\0\0\0" TOKEN));
        }
        assert_in_range(fake_drain(host, FAKE_UP) + fake_drain(host, FAKE_ASKED), 1, 75);
        fake_drain(host, FAKE_DOWN);
        fake_drain(host, FAKE_PUBLIC);
        assert_passes(*state, BOB, UP, BYTES(CONNLESS "chalsecret\0token\0"));
    }
}

static void a_connection_without_a_token_is_a_players_only_while_the_server_keeps_it(void **state)
{
    struct fake_host *host = ((struct world *)*state)->host;
    const char *const clients[] = { BOB, CAROL };

    world_connect(*state, ALICE);
    for (size_t i = 0; i < ARRAY_LEN(clients); i++) {
        assert_passes(*state, clients[i], UP, BYTES("\x10\0\0\1"));
        assert_passes(*state, clients[i], DOWN, BYTES("\x10\0\0\2"));
    }
    flood(host);
    fake_drain(host, FAKE_UP);
    for (int second = 0; second < 4; second++) {
        fake_advance(host, NS_PER_S);
        assert_passes(*state, BOB, DOWN, BYTES("\x10\0\0\0"));
        fake_deliver(host, CAROL, DOWN, BYTES(CONNLESS "inf3"));
        fake_drain(host, FAKE_DOWN);
    }
    for (int i = 0; i < 100; i++)
        fake_deliver(host, CAROL, UP, BYTES("\0\0\0junk"));
    assert_in_range(fake_drain(host, FAKE_UP), 1, 10);
    for (int i = 0; i < 100; i++)
        assert_passes(*state, BOB, UP, BYTES("\0\0\0move"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        strict_test(a_flood_is_answered_until_it_has_been_calm_for_a_while),
        auto_test(players_who_finish_their_handshake_are_no_flood),
        auto_test(a_flood_in_a_players_name_is_one_too_and_leaves_them_alone),
        strict_test(the_kernels_answers_keep_a_flood_going),
        auto_test(a_server_that_may_be_another_games_gets_all),
        auto_test(a_connection_without_a_token_is_a_players_only_while_the_server_keeps_it),
        strict_test(a_reload_turns_cookies_on_and_off),
        auto_test(the_server_gets_little_of_a_mixed_flood_but_its_masters_challenge),
        strict_test(the_server_gets_little_of_a_mixed_flood_but_its_masters_challenge),
        strict_test(a_flood_goes_on_through_an_upgrade),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
