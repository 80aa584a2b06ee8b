/* What the protocol lets the kernel forward, and when it takes that back. */
#include "support/ddnet_fixture.h"

#include "games/ddnet/fast/classifier.h"
#include "games/ddnet/hub/portals.h"
#include "games/ddnet/state.h"
#include "support/ddnet_compress.h"
#include "support/fast_path.h"

#define INPUT "\0\4\x21\1\2\0"
#define SAY "\x40\5\1\x22\0hi\0"
#define TIMING "\0\3\x13\1\2"
#define SNAPSHOT "\0\3\x0d\1\2"

static bool goes_fast(struct world *world, enum direction direction, const uint8_t *data,
                      size_t len)
{
    struct fast_path path = fake_fast_path(world->host, ALICE, direction);
    bool plain = fake_classify(&path, data, len) != FAST_COME_UP;
    uint8_t packed[DDNET_DATAGRAM_MAX];

    len = ddnet_compress(data, len, packed, sizeof packed);
    assert_int_equal(fake_classify(&path, packed, len) != FAST_COME_UP, plain);
    return plain;
}

static bool is_open(struct world *world, enum direction direction)
{
    return fake_fast_path(world->host, ALICE, direction).classifier != FAST_NONE;
}

static void only_play_with_the_last_ack_and_the_token_goes_fast(void **state)
{
    world_connect(*state, ALICE);
    assert_true(goes_fast(*state, UP, BYTES("\0\0\1" INPUT TOKEN)));
    assert_true(goes_fast(*state, DOWN, BYTES("\0\0\4" TIMING TIMING TIMING SNAPSHOT TOKEN)));

    assert_false(goes_fast(*state, DOWN, BYTES("\0\0\1" INPUT TOKEN)));
    assert_false(goes_fast(*state, UP, BYTES("\0\0\1" SNAPSHOT TOKEN)));
    assert_false(goes_fast(*state, UP, BYTES("\0\1\1" INPUT TOKEN)));
    assert_false(goes_fast(*state, UP, BYTES("\1\0\1" INPUT TOKEN)));
    assert_false(goes_fast(*state, UP, BYTES("\0\0\1" INPUT "\x5f\x71\xa0\xc3")));
    assert_false(goes_fast(*state, UP, BYTES("\0\0\1" INPUT "\x5e\x71\xa0\xc2")));
    assert_false(goes_fast(*state, UP, BYTES("\0\0\2" INPUT SAY TOKEN)));
    assert_false(goes_fast(*state, UP, BYTES("\0\0\0" INPUT TOKEN)));
    /* Chat that is not vital, and an input that is. */
    assert_false(goes_fast(*state, UP, BYTES("\0\0\1\0\5\x22\0hi\0" TOKEN)));
    assert_false(goes_fast(*state, UP, BYTES("\0\0\1\x40\4\1\x21\1\2\0" TOKEN)));
    for (unsigned flag = 0x04; flag <= 0x40; flag <<= 1) {
        uint8_t data[] = "\0\0\1" INPUT TOKEN;

        data[0] = (uint8_t)flag;
        assert_false(goes_fast(*state, UP, data, sizeof data - 1));
    }
}

static void the_table_decodes_every_byte(void **state)
{
    world_connect(*state, ALICE);
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        uint8_t data[] = "\0\0\2\0\3\x13??" SNAPSHOT TOKEN;

        data[6] = (uint8_t)byte;
        data[7] = (uint8_t)~byte;
        assert_true(goes_fast(*state, DOWN, data, sizeof data - 1));
    }
}

static void a_renumbered_connection_has_its_ack_rewritten(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);
    uint8_t data[] = "\0\1\1" SNAPSHOT TOKEN;
    struct fast_path path;

    world_add_rule(world, DDNET_CL_SAY, "bad", RULE_DROP, NULL);
    pair_send(alice, UP, "CL_SAY 0 bad");
    pair_send(alice, UP, "CL_SAY 0 good");
    path = fake_fast_path(world->host, ALICE, DOWN);
    assert_true(fake_forward(&path, data, sizeof data - 1));
    assert_memory_equal(data, "\0\2\1" SNAPSHOT TOKEN, sizeof data);
}

static void what_a_rule_or_a_recording_reads_comes_up(void **state)
{
    struct world *world = *state;

    world_connect(world, ALICE);
    world_add_rule(world, DDNET_INPUTTIMING, NULL, RULE_LOG, NULL);
    assert_false(goes_fast(world, DOWN, BYTES("\0\0\2" TIMING SNAPSHOT TOKEN)));
    assert_true(goes_fast(world, DOWN, BYTES("\0\0\1" SNAPSHOT TOKEN)));
    assert_true(is_open(world, UP));
    world->host->shard->view.records_inputs = true;
    assert_false(is_open(world, UP));
}

static void a_hub_sees_inputs_and_the_snapshots_that_it_reads(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_connect(world, ALICE);
    struct ddnet_settings *settings = world_settings(world);

    assert_true(ddnet_portals_append(&settings->portals, &settings->portal_count,
                                     &(struct portal){ .marker = 1234 }));
    assert_false(is_open(world, UP));
    assert_true(goes_fast(world, DOWN, BYTES("\0\0\2" TIMING SNAPSHOT TOKEN)));
    assert_false(goes_fast(world, DOWN, BYTES("\0\0\1\0\3\x0b\1\2" TOKEN)));
    pair_send(alice, DOWN, "SV_KILLMSG");
    assert_false(goes_fast(world, DOWN, BYTES("\0\0\2" TIMING SNAPSHOT TOKEN)));
}

static void a_player_who_is_sent_away_comes_up(void **state)
{
    struct world *world = *state;
    struct pair *alice = world_join(world, ALICE, "alice", 19010);

    assert_true(is_open(world, UP));
    pair_order(alice, (struct order){ ORDER_MOVE, .destination = "novice", .port = 8304 });
    assert_false(is_open(world, UP));
}

static void a_handshake_and_a_contested_connection_come_up(void **state)
{
    struct world *world = *state;

    fake_deliver(world->host, ALICE, UP, BYTES("\x10\0\0\1TKEN\xff\xff\xff\xff"));
    fake_deliver(world->host, ALICE, DOWN, BYTES("\x10\0\0\2TKEN" TOKEN));
    assert_false(is_open(world, UP) || is_open(world, DOWN));
    fake_deliver(world->host, ALICE, UP, BYTES("\x10\0\0\3" TOKEN));
    assert_true(is_open(world, UP) && is_open(world, DOWN));
    fake_deliver(world->host, ALICE, DOWN, BYTES("\x10\0\0\2"));
    assert_false(is_open(world, UP) || is_open(world, DOWN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(only_play_with_the_last_ack_and_the_token_goes_fast),
        strict_test(only_play_with_the_last_ack_and_the_token_goes_fast),
        auto_test(the_table_decodes_every_byte),
        auto_test(a_renumbered_connection_has_its_ack_rewritten),
        auto_test(what_a_rule_or_a_recording_reads_comes_up),
        auto_test(a_hub_sees_inputs_and_the_snapshots_that_it_reads),
        auto_test(a_player_who_is_sent_away_comes_up),
        auto_test(a_handshake_and_a_contested_connection_come_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
