/* Joining by a cookie, and the connection that follows. */
#include "support/ddnet_fixture.h"

#include "base/random.h"
#include "games/ddnet/handshake/introduction.h"
#include "support/ddnet_chatter.h"
#include "support/ddnet_compress.h"

#include <string.h>

#define CONNECT "\x10\0\0\1TKEN\xff\xff\xff\xff"
#define OFFER "\x10\0\0\2TKEN" TOKEN
#define ACCEPT "\x10\0\0\3"
#define KEEPALIVE "\x10\0\0\0"
#define CLOSE "\x10\0\0\4"
/* One vital chunk, the first: READY. */
#define READY "\0\0\1\x40\1\1\x1d"
#define SIXUP "\4\0\0"

#define cookie_test(name) cmocka_unit_test_setup_teardown(name, set_up_cookies, tear_down_world)
#define BYTES_OF(datagram) (datagram).data, (datagram).len

enum { SIXUP_CLIENT = 0x41424344, SIXUP_SERVER = 0x53535353 };

struct datagram {
    uint8_t data[DDNET_SIXUP_REQUEST_BYTES];
    size_t len;
};

static int set_up_cookies(void **state)
{
    set_up_strict(state);
    world_settings(*state)->cookies = DDNET_COOKIES_ALWAYS;
    world_settings(*state)->allow_sixup = true;
    fake_reload(((struct world *)*state)->host, NULL);
    return 0;
}

static struct fake_host *host_of(void **state)
{
    return ((struct world *)*state)->host;
}

static struct datagram ending_in(uint32_t token, const uint8_t *start, size_t len)
{
    struct datagram datagram;
    struct writer w = writer_of(datagram.data, sizeof datagram.data);

    writer_bytes(&w, start, len);
    writer_be32(&w, token);
    datagram.len = w.len;
    return datagram;
}

static struct datagram compressed(struct datagram plain)
{
    struct datagram packed;

    packed.len = ddnet_compress(BYTES_OF(plain), packed.data, sizeof packed.data);
    return packed;
}

static struct datagram sixup(uint8_t type, uint32_t receiver, uint32_t sender)
{
    struct datagram datagram;
    struct writer w = writer_of(datagram.data, sizeof datagram.data);

    ddnet_sixup_control_write(&w, UP, type, receiver, sender);
    datagram.len = w.len;
    return datagram;
}

static enum drop send_up(void **state, struct datagram datagram)
{
    return fake_deliver(host_of(state), ALICE, UP, BYTES_OF(datagram));
}

static enum drop send_down(void **state, const uint8_t *data, size_t len)
{
    return fake_deliver(host_of(state), ALICE, DOWN, data, len);
}

static void assert_next(void **state, enum fake_exit exit, struct datagram datagram)
{
    assert_left(*state, exit, BYTES_OF(datagram));
}

static uint32_t ask(void **state, struct datagram request)
{
    const struct fake_datagram *answer;
    struct reader r;
    uint32_t cookie;

    assert_int_equal(send_up(state, request), DROP_ANSWERED);
    answer = fake_take(host_of(state), FAKE_PUBLIC);
    assert_int_equal(answer->len, 12);
    r = reader_of(answer->data + 8, DDNET_TOKEN_BYTES);
    reader_be32(&r, &cookie);
    return cookie;
}

static uint32_t get_cookie(void **state)
{
    return ask(state, ending_in(UINT32_MAX, BYTES("\x10\0\0\1TKEN")));
}

static uint32_t echo_cookie(void **state)
{
    uint32_t cookie = get_cookie(state);

    assert_int_equal(send_up(state, ending_in(cookie, BYTES(ACCEPT))), DROP_ABSORBED);
    assert_left(*state, FAKE_UP, BYTES(CONNECT));
    return cookie;
}

static uint32_t echo_sixup_cookie(void **state)
{
    uint32_t cookie = ask(state, sixup(DDNET_SIXUP_TOKEN, UINT32_MAX, SIXUP_CLIENT));

    assert_int_equal(send_up(state, sixup(DDNET_CONNECT, cookie, SIXUP_CLIENT)), DROP_ABSORBED);
    return cookie;
}

static void assert_counts_add_up(const struct fake_host *host)
{
    for (enum direction direction = UP; direction <= DOWN; direction++) {
        const struct traffic *traffic = &host->shard->traffic[direction];

        assert_int_equal(traffic->received + traffic->made,
                         traffic->forwarded + traffic_dropped(traffic));
    }
}

static void the_first_packets_follow_the_accept_at_once(void **state)
{
    uint32_t cookie = echo_cookie(state);

    assert_int_equal(send_up(state, compressed(ending_in(cookie, BYTES(READY)))), DROP_ABSORBED);
    assert_null(fake_take(host_of(state), FAKE_UP));
    assert_int_equal(send_down(state, BYTES(OFFER)), DROP_ABSORBED);
    assert_left(*state, FAKE_UP, BYTES(ACCEPT TOKEN));
    assert_next(state, FAKE_UP, compressed(ending_in(DDNET_PEER_TOKEN, BYTES(READY))));
    assert_int_equal(fake_session(host_of(state), ALICE)->view.trust, TRUST_PROVEN);

    assert_int_equal(send_down(state, BYTES(KEEPALIVE TOKEN)), DROP_NONE);
    assert_next(state, FAKE_DOWN, ending_in(cookie, BYTES(KEEPALIVE)));
    assert_counts_add_up(host_of(state));
}

static void an_introduction_goes_on_through_upgrades(void **state)
{
    uint32_t cookie = get_cookie(state);

    fake_upgrade(host_of(state));
    send_up(state, ending_in(cookie, BYTES(READY)));
    assert_left(*state, FAKE_UP, BYTES(CONNECT));
    fake_upgrade(host_of(state));
    fake_advance(host_of(state), 600 * NS_PER_MS);
    assert_left(*state, FAKE_UP, BYTES(CONNECT));
    send_down(state, BYTES(OFFER));
    assert_left(*state, FAKE_UP, BYTES(ACCEPT TOKEN));
    assert_left(*state, FAKE_UP, BYTES(READY TOKEN));
    fake_upgrade(host_of(state));
    send_down(state, BYTES(KEEPALIVE TOKEN));
    assert_next(state, FAKE_DOWN, ending_in(cookie, BYTES(KEEPALIVE)));
}

static void a_crash_in_an_introduction_has_the_client_connect_again(void **state)
{
    uint32_t cookie = echo_cookie(state);

    send_down(state, BYTES(OFFER));
    fake_drain(host_of(state), FAKE_UP);
    fake_crash(host_of(state));
    assert_next(
        state, FAKE_DOWN,
        ending_in(cookie,
                  BYTES(CLOSE "The proxy has restarted. Your place is reserved: connect again\0")));
    assert_null(fake_take(host_of(state), FAKE_UP));
    fake_advance(host_of(state), 5 * NS_PER_S);
    cookie = echo_cookie(state);
    send_down(state, BYTES(OFFER));
    send_down(state, BYTES(KEEPALIVE TOKEN));
    assert_next(state, FAKE_DOWN, ending_in(cookie, BYTES(KEEPALIVE)));
}

static void only_a_fresh_cookie_from_its_own_address_opens_a_session(void **state)
{
    struct fake_host *host = host_of(state);
    uint32_t cookie = get_cookie(state);
    struct datagram accept = ending_in(cookie, BYTES(ACCEPT));

    assert_int_equal(fake_deliver(host, BOB, UP, BYTES_OF(accept)), DROP_FILTERED);
    assert_int_equal(send_up(state, ending_in(cookie + 1, BYTES(ACCEPT))), DROP_FILTERED);
    assert_int_equal(send_up(state, ending_in(cookie, BYTES(CLOSE))), DROP_FILTERED);
    assert_int_equal(send_up(state, ending_in(cookie, BYTES("\0\1\1\x40\1\1\x1d"))), DROP_FILTERED);
    assert_int_equal(send_up(state, sixup(DDNET_CONNECT, cookie + 1, 1)), DROP_BAD_TOKEN);
    fake_advance(host, 2 * COOKIE_LIFE_NS);
    assert_int_equal(send_up(state, accept), DROP_FILTERED);
    assert_int_equal(host->shard->sessions_opened, 0);
    assert_null(fake_take(host, FAKE_UP));
}

static void data_stands_in_for_an_accept_which_may_still_come(void **state)
{
    uint32_t cookie = get_cookie(state);

    assert_int_equal(send_up(state, compressed(ending_in(cookie, BYTES(READY)))), DROP_ABSORBED);
    send_down(state, BYTES(OFFER));
    assert_int_equal(fake_drain(host_of(state), FAKE_UP), 3);
    assert_int_equal(send_up(state, ending_in(cookie, BYTES(ACCEPT))), DROP_ABSORBED);
    assert_int_equal(send_up(state, ending_in(cookie, BYTES(READY))), DROP_NONE);
    assert_left(*state, FAKE_UP, BYTES(READY TOKEN));
    assert_null(fake_take(host_of(state), FAKE_UP));
}

static void each_step_is_repeated_until_it_is_answered(void **state)
{
    struct fake_host *host = host_of(state);

    echo_cookie(state);
    fake_advance(host, 600 * NS_PER_MS);
    assert_left(*state, FAKE_UP, BYTES(CONNECT));
    send_down(state, BYTES(OFFER));
    send_down(state, BYTES(OFFER));
    assert_left(*state, FAKE_UP, BYTES(ACCEPT TOKEN));
    assert_null(fake_take(host, FAKE_UP));

    fake_advance(host, 2200 * NS_PER_MS);
    assert_left(*state, FAKE_UP, BYTES(CONNECT));
    send_down(state, BYTES(OFFER));
    assert_left(*state, FAKE_UP, BYTES(ACCEPT TOKEN));
    send_down(state, BYTES(KEEPALIVE TOKEN));
    assert_int_equal(fake_drain(host, FAKE_DOWN), 1);
    for (int second = 0; second < 20; second++) {
        fake_advance(host, NS_PER_S);
        send_down(state, BYTES(KEEPALIVE TOKEN));
    }
    assert_null(fake_take(host, FAKE_UP));
}

static void a_slow_reply_prevents_a_second_accept(void **state)
{
    echo_cookie(state);
    send_down(state, BYTES(OFFER));
    fake_advance(host_of(state), 1600 * NS_PER_MS);
    assert_int_equal(fake_drain(host_of(state), FAKE_UP), 2);
    send_down(state, BYTES(KEEPALIVE TOKEN));
    send_down(state, BYTES(OFFER));
    assert_null(fake_take(host_of(state), FAKE_UP));
}

static void a_silent_server_is_given_up_with_a_reason(void **state)
{
    uint32_t cookie = echo_cookie(state);
    enum drop drop = DROP_ABSORBED;

    for (int i = 0; i < 1000 && drop == DROP_ABSORBED; i++)
        drop = send_up(state, ending_in(cookie, BYTES(READY)));
    assert_int_equal(drop, DROP_SERVER_DOWN);
    fake_advance(host_of(state), DDNET_INTRODUCTION_NS);
    assert_next(state, FAKE_DOWN, ending_in(cookie, BYTES(CLOSE "The server does not answer\0")));
    assert_string_equal(fake_ended(host_of(state), ALICE), "server silent");
}

static void the_servers_own_ban_is_told_with_the_token(void **state)
{
    uint32_t cookie = echo_cookie(state);

    send_down(state, BYTES(CLOSE "banned\0"));
    assert_next(state, FAKE_DOWN, ending_in(cookie, BYTES(CLOSE "banned\0")));
    assert_string_equal(fake_ended(host_of(state), ALICE), "server closed");

    echo_sixup_cookie(state);
    send_down(state, BYTES(CLOSE "banned\0"));
    assert_left(*state, FAKE_DOWN, BYTES(SIXUP "ABCD\4banned\0"));
}

static void a_refusal_carries_the_cookie_however_many_others_are_refused(void **state)
{
    struct fake_host *host = host_of(state);
    uint32_t cookie = get_cookie(state);

    host->shard->view.draining = true;
    for (int i = 0; i < 200; i++)
        fake_deliver(host, ALICE, UP, BYTES("\x10\0\0\1"));
    fake_drain(host, FAKE_PUBLIC);
    assert_int_equal(send_up(state, ending_in(cookie, BYTES(ACCEPT))), DROP_DRAINING);
    assert_next(state, FAKE_PUBLIC, ending_in(cookie, BYTES(CLOSE "This server is closing\0")));
    fake_ban(host, &(struct sanction){ .reason = "no" });
    assert_int_equal(send_up(state, ending_in(cookie, BYTES(READY))), DROP_BANNED);
    assert_next(state, FAKE_PUBLIC, ending_in(cookie, BYTES(CLOSE "You are banned: no\0")));
    assert_int_equal(send_up(state, sixup(DDNET_CONNECT, cookie, SIXUP_CLIENT)), DROP_BANNED);
    assert_left(*state, FAKE_PUBLIC, BYTES(SIXUP "ABCD\4You are banned: no\0"));
    assert_null(fake_take(host, FAKE_UP));
}

static void a_kick_is_repeated_and_a_new_echo_starts_afresh(void **state)
{
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);

    pair_order(alice, (struct order){ ORDER_KICK, "bye" });
    assert_heard(alice, DOWN, "CLOSE You were kicked: bye\n");
    assert_heard(alice, UP, "CLOSE Kicked\n");
    ddnet_peer_flush(&alice->ends[UP], host_of(state)->now_ns);
    world_deliver(*state);
    assert_heard(alice, DOWN, "CLOSE You were kicked: bye\n");
    send_up(state, ending_in(alice->ends[UP].sends_token, BYTES(ACCEPT)));
    assert_left(*state, FAKE_UP, BYTES(CONNECT));
}

static void a_connection_outlasts_cookies_and_rejoins_without(void **state)
{
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);

    world_settings(*state)->cookies = DDNET_COOKIES_OFF;
    fake_reload(host_of(state), NULL);
    world_run(*state, 3 * COOKIE_LIFE_NS / NS_PER_MS);
    pair_send(alice, UP, "CL_SAY 0 hello");
    assert_heard(alice, UP, "CL_SAY 0 hello\n");
    pair_rejoin(alice);
    assert_passes(*state, ALICE, DOWN, BYTES(KEEPALIVE TOKEN));
    assert_passes(*state, ALICE, UP, BYTES(KEEPALIVE TOKEN));
}

static void rules_hold_on_a_bad_network(void **state)
{
    struct world *world = *state;
    struct chatter chatter = { world_connect(world, ALICE) };

    assert_int_not_equal(chatter.pair->ends[UP].sends_token, DDNET_PEER_TOKEN);
    chatter_add_rules(world);
    world->random = 1;
    world->loss_percent = 10;
    world->duplicate_percent = 5;
    world->jitter_ns = 40 * NS_PER_MS;
    for (unsigned said = 0; said < 2500;) {
        uint64_t dice = random_next(&world->random);

        said += chatter_say(&chatter, dice % 2 ? UP : DOWN, (dice >> 8) % CHATTER_KINDS, 0);
        if ((dice >> 16) % 3 == 0)
            world_run(world, 20);
    }
    assert_true(chatter_settle(&chatter));
    assert_true(chatter_verify(&chatter, true));
    assert_counts_add_up(world->host);
}

static void sixup_is_repeated_and_a_lost_accept_made_up_for(void **state)
{
    struct fake_host *host = host_of(state);
    uint32_t cookie = echo_sixup_cookie(state);
    struct datagram repeat = sixup(DDNET_CONNECT, cookie, 0x544b454e);

    repeat.len = 12;
    fake_advance(host, 600 * NS_PER_MS);
    assert_int_equal(send_up(state, repeat), DROP_ABSORBED);
    for (int i = 0; i < 2; i++)
        assert_next(state, FAKE_UP, sixup(DDNET_SIXUP_TOKEN, UINT32_MAX, SIXUP_CLIENT));
    for (int i = 0; i < 2; i++)
        assert_int_equal(send_down(state, BYTES(SIXUP "ABCD\5SSSS")), DROP_ABSORBED);
    fake_advance(host, 600 * NS_PER_MS);
    for (int i = 0; i < 2; i++)
        assert_next(state, FAKE_UP, sixup(DDNET_CONNECT, SIXUP_SERVER, SIXUP_CLIENT));
    assert_null(fake_take(host, FAKE_DOWN));

    send_down(state, BYTES(SIXUP "ABCD\0"));
    assert_left(*state, FAKE_DOWN, BYTES(SIXUP "ABCD\2"));
    assert_left(*state, FAKE_DOWN, BYTES(SIXUP "ABCD\0"));
    send_up(state, repeat);
    send_up(state, sixup(DDNET_CONNECT, cookie, SIXUP_CLIENT));
    for (int i = 0; i < 2; i++)
        assert_left(*state, FAKE_DOWN, BYTES(SIXUP "ABCD\2"));
    assert_null(fake_take(host, FAKE_UP));
}

static void a_proven_sixup_client_replaces_its_old_connection(void **state)
{
    struct ddnet_packet packet;
    const struct fake_datagram *close;

    world_join(*state, ALICE, "alice", 19010);
    echo_sixup_cookie(state);
    close = fake_take(host_of(state), FAKE_UP);
    assert_int_equal(ddnet_packet_read(&ddnet_wire_06, &packet, close->data, close->len),
                     DDNET_READ);
    assert_int_equal(packet.control, DDNET_CLOSE);
    assert_int_equal(packet.token, DDNET_PEER_TOKEN);
    assert_next(state, FAKE_UP, sixup(DDNET_SIXUP_TOKEN, UINT32_MAX, SIXUP_CLIENT));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cookie_test(the_first_packets_follow_the_accept_at_once),
        cookie_test(an_introduction_goes_on_through_upgrades),
        cookie_test(a_crash_in_an_introduction_has_the_client_connect_again),
        cookie_test(only_a_fresh_cookie_from_its_own_address_opens_a_session),
        cookie_test(data_stands_in_for_an_accept_which_may_still_come),
        cookie_test(each_step_is_repeated_until_it_is_answered),
        cookie_test(a_slow_reply_prevents_a_second_accept),
        cookie_test(a_silent_server_is_given_up_with_a_reason),
        cookie_test(the_servers_own_ban_is_told_with_the_token),
        cookie_test(a_refusal_carries_the_cookie_however_many_others_are_refused),
        cookie_test(a_kick_is_repeated_and_a_new_echo_starts_afresh),
        cookie_test(a_connection_outlasts_cookies_and_rejoins_without),
        cookie_test(rules_hold_on_a_bad_network),
        cookie_test(sixup_is_repeated_and_a_lost_accept_made_up_for),
        cookie_test(a_proven_sixup_client_replaces_its_old_connection),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
