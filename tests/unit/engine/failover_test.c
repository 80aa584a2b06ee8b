#include "config/defaults.h"
#include "engine/events.h"
#include "engine/probing.h"
#include "support/scripted.h"

#include <stdlib.h>
#include <string.h>

#define FIRST "10.0.0.2:8310"
#define SECOND "10.0.0.3:8310"
#define THIRD "10.0.0.4:8310"

static bool alive[3];

static struct route_spec *with_backups(const char *server, const char *a, const char *b, bool probe)
{
    struct route_spec *spec = scripted_spec("main", 8303, server);

    spec->backups = (struct backup_list){ .count = 2, .port_count = 1 };
    spec->backups.items[0].addr = fake_addr(a);
    spec->backups.items[1].addr = fake_addr(b);
    if (probe)
        spec->probe = (struct probe_spec){ "ping", 4 };
    return spec;
}

static struct fake_host *start(void **state, bool probe)
{
    alive[0] = alive[1] = alive[2] = true;
    fake_reload(*state, with_backups(FIRST, SECOND, THIRD, probe));
    return *state;
}

/* The servers that are alive answer their probes. */
static void run(struct fake_host *host, unsigned ms)
{
    for (; ms > 0; ms -= 100) {
        fake_advance(host, 100 * NS_PER_MS);
        while (fake_take(host, FAKE_ASKED))
            for (size_t i = 0; i < host->shard->backend_count; i++)
                if (addr_equal(&host->shard->backends[i]->addr, &host->taken->server) &&
                    alive[host->taken->server.ip.bytes[15] - 2])
                    engine_receive_answer(host->shard->backends[i], (const uint8_t *)"pong", 4);
    }
}

static const char *reaches(struct fake_host *host, const char *client)
{
    static struct addr_text server;

    fake_drain(host, FAKE_UP);
    scripted_say(host, client, UP, "hello");
    server = addr_text(&fake_take(host, FAKE_UP)->server);
    return server.text;
}

static const char *in_use(const struct fake_host *host)
{
    static struct addr_text server;

    server = addr_text(&host->shard->view.server);
    return server.text;
}

static void players_leave_a_dead_server_in_time_and_stay_when_it_returns(void **state)
{
    struct fake_host *host = start(state, true);

    run(host, 3100);
    assert_string_equal(reaches(host, ALICE), FIRST);
    alive[0] = false;
    run(host, 4000);
    assert_string_equal(fake_ended(host, ALICE), "server_down");
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "stopping ");
    assert_string_equal(reaches(host, ALICE), SECOND);
    alive[0] = true;
    run(host, 2000);
    assert_string_equal(reaches(host, BOB), FIRST);
    assert_string_equal(reaches(host, ALICE), SECOND);
}

static void players_wait_out_the_server_timeout_while_newcomers_take_the_backup(void **state)
{
    struct fake_host *host = start(state, true);

    host->shard->spec->server_timeout_ns = 20 * NS_PER_S;
    reaches(host, ALICE);
    scripted_say(host, ALICE, DOWN, "hi");
    alive[0] = false;
    probing_cut_off(host->shard->backend);
    run(host, 19000);
    assert_string_equal(reaches(host, BOB), SECOND);
    assert_string_equal(reaches(host, ALICE), FIRST);
    run(host, 2100);
    assert_string_equal(fake_ended(host, ALICE), "server_down");
}

static void a_backup_that_is_down_is_passed_over_and_with_all_down_sessions_stay(void **state)
{
    struct fake_host *host = start(state, true);

    alive[0] = alive[1] = false;
    run(host, 4000);
    assert_string_equal(reaches(host, ALICE), THIRD);
    alive[2] = false;
    run(host, 10000);
    assert_null(fake_ended(host, ALICE));
    alive[1] = true;
    run(host, 3000);
    assert_string_equal(reaches(host, ALICE), SECOND);
}

static void lost_probes_change_nothing_while_one_of_four_or_a_player_is_answered(void **state)
{
    struct fake_host *host = start(state, true);

    for (int round = 0; round < 5; round++) {
        alive[0] = false;
        run(host, 1400);
        alive[0] = true;
        run(host, 700);
    }
    alive[0] = false;
    for (int second = 0; second < 10; second++) {
        assert_string_equal(reaches(host, ALICE), FIRST);
        scripted_say(host, ALICE, DOWN, "hi");
        run(host, 1000);
    }
    assert_null(strstr(host->log, "server is down"));
}

static void a_server_that_flaps_is_held_back_unless_it_is_the_last(void **state)
{
    struct fake_host *host = start(state, true);

    for (int fall = 1; fall <= 2; fall++) {
        run(host, 1000);
        alive[0] = false;
        run(host, 4000);
        alive[0] = true;
        run(host, 2000);
        assert_string_equal(in_use(host), fall == 1 ? FIRST : SECOND);
    }
    assert_contains(host->log, "held_back_seconds=15");
    run(host, 16000);
    assert_string_equal(in_use(host), FIRST);
    alive[0] = false;
    run(host, 4000);
    alive[0] = true;
    alive[1] = alive[2] = false;
    run(host, 4000);
    assert_string_equal(in_use(host), FIRST);
}

static void without_a_probe_it_takes_several_unanswered_sessions(void **state)
{
    struct fake_host *host = start(state, false);

    for (int second = 0; second < 10; second++, run(host, 1000))
        assert_string_equal(reaches(host, ALICE), FIRST);
    for (int second = 0; second < 4; second++, run(host, 1000))
        reaches(host, BOB);
    assert_string_equal(reaches(host, ALICE), SECOND);
    assert_string_equal(reaches(host, BOB), SECOND);
}

static void without_a_probe_a_newcomer_tries_the_first_server_now_and_then(void **state)
{
    struct fake_host *host = start(state, false);

    probing_refused(host->shard->backends[0]);
    run(host, 2000);
    assert_string_equal(reaches(host, ALICE), SECOND);
    run(host, 5000);
    assert_string_equal(reaches(host, BOB), FIRST);
    assert_string_equal(reaches(host, CAROL), SECOND);
    run(host, 3000);
    assert_string_equal(reaches(host, BOB), SECOND);
    run(host, 5000);
    assert_string_equal(reaches(host, "192.0.2.4:1"), FIRST);
    scripted_say(host, "192.0.2.4:1", DOWN, "hi");
    assert_string_equal(reaches(host, "192.0.2.5:1"), FIRST);
}

static void an_icmp_error_that_an_answer_follows_changes_nothing(void **state)
{
    struct fake_host *host = start(state, false);

    reaches(host, ALICE);
    probing_refused(host->shard->backends[0]);
    run(host, 100);
    scripted_say(host, ALICE, DOWN, "hi");
    run(host, 3000);
    assert_string_equal(reaches(host, BOB), FIRST);
}

static void strangers_whom_the_server_ignores_end_no_quiet_players_session(void **state)
{
    struct fake_host *host = start(state, false);

    reaches(host, ALICE);
    scripted_say(host, ALICE, DOWN, "hi");
    for (int second = 0; second < 5; second++, run(host, 1000)) {
        reaches(host, BOB);
        reaches(host, CAROL);
    }
    assert_string_equal(in_use(host), SECOND);
    assert_string_equal(reaches(host, ALICE), FIRST);
    assert_null(fake_ended(host, ALICE));
    for (int second = 0; second < 3; second++, run(host, 1000))
        reaches(host, ALICE);
    assert_string_equal(fake_ended(host, ALICE), "server_down");
}

static void what_was_ignored_before_the_server_last_spoke_does_not_count(void **state)
{
    struct fake_host *host = start(state, false);

    for (int second = 0; second < 2; second++, run(host, 1000)) {
        reaches(host, BOB);
        reaches(host, CAROL);
    }
    reaches(host, ALICE);
    scripted_say(host, ALICE, DOWN, "hi");
    run(host, 6000);
    assert_null(strstr(host->log, "server is down"));
}

static void a_last_acknowledgement_and_a_new_question_are_no_debt(void **state)
{
    struct fake_host *host = start(state, false);

    reaches(host, ALICE);
    reaches(host, BOB);
    run(host, 4900);
    reaches(host, ALICE);
    reaches(host, BOB);
    run(host, 300);
    assert_null(strstr(host->log, "server is down"));
}

static void a_reload_that_reorders_servers_keeps_their_health_and_sessions(void **state)
{
    struct fake_host *host = start(state, true);

    alive[2] = false;
    run(host, 4000);
    reaches(host, ALICE);
    fake_reload(host, with_backups(THIRD, SECOND, FIRST, true));
    assert_string_equal(reaches(host, BOB), SECOND);
    assert_string_equal(reaches(host, ALICE), FIRST);
    alive[0] = false;
    run(host, 4000);
    assert_string_equal(fake_ended(host, ALICE), "server_down");
    assert_null(fake_ended(host, BOB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED_TEST(players_leave_a_dead_server_in_time_and_stay_when_it_returns),
        SCRIPTED_TEST(players_wait_out_the_server_timeout_while_newcomers_take_the_backup),
        SCRIPTED_TEST(a_backup_that_is_down_is_passed_over_and_with_all_down_sessions_stay),
        SCRIPTED_TEST(lost_probes_change_nothing_while_one_of_four_or_a_player_is_answered),
        SCRIPTED_TEST(a_server_that_flaps_is_held_back_unless_it_is_the_last),
        SCRIPTED_TEST(without_a_probe_it_takes_several_unanswered_sessions),
        SCRIPTED_TEST(without_a_probe_a_newcomer_tries_the_first_server_now_and_then),
        SCRIPTED_TEST(an_icmp_error_that_an_answer_follows_changes_nothing),
        SCRIPTED_TEST(strangers_whom_the_server_ignores_end_no_quiet_players_session),
        SCRIPTED_TEST(what_was_ignored_before_the_server_last_spoke_does_not_count),
        SCRIPTED_TEST(a_last_acknowledgement_and_a_new_question_are_no_debt),
        SCRIPTED_TEST(a_reload_that_reorders_servers_keeps_their_health_and_sessions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
