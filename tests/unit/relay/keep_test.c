#include "relay/keep.h"

#include "base/random.h"
#include "base/text.h"
#include "engine/keep.h"
#include "engine/probing.h"
#include "games/game.h"
#include "relay/remote.h"
#include "support/scripted.h"

#include <stdlib.h>
#include <string.h>

#define SERVER "10.0.0.2:8310"
#define BACKUP "10.0.0.3:8310"

static const char *const clients[] = { ALICE, BOB, CAROL, "192.0.2.1:5001", "192.0.2.4:1" };

static struct link_spec *link_of(const char *text)
{
    struct link_spec *spec;
    struct error err;

    assert_true(link_spec_parse(text, NULL, &spec, &err));
    return spec;
}

static struct route_spec *main_spec(void)
{
    return scripted_spec("main", 8303, SERVER);
}

static bool upgrade_to(struct fake_host *host, struct route_spec *spec)
{
    struct writer state = fake_save(host);
    bool restored;

    fake_replace_relay(host);
    restored = fake_restore(host, state.data, state.len, &spec, 1);
    free(state.data);
    return restored;
}

/* What came out. Timers that are due together fire in any order, so each client has its own sum. */
struct outcome {
    uint64_t heard[ARRAY_LEN(clients)][FAKE_EXITS];
    size_t datagrams;
    uint64_t sessions;
    struct traffic traffic[DIRECTIONS];
    struct link_tally tally;
};

static void take_output(struct fake_host *host, struct outcome *outcome)
{
    for (enum fake_exit exit = 0; exit < FAKE_EXITS; exit++) {
        for (const struct fake_datagram *sent; (sent = fake_take(host, exit));) {
            size_t i = 0;

            while (strcmp(addr_text(&sent->client).text, clients[i]) != 0)
                i++;
            outcome->datagrams++;
            outcome->heard[i][exit] = random_mix(outcome->heard[i][exit], host->now_ns);
            for (size_t at = 0; at < sent->len; at++)
                outcome->heard[i][exit] = random_mix(outcome->heard[i][exit], sent->data[at]);
        }
    }
}

static struct route_spec *busy_spec(void)
{
    struct route_spec *spec = main_spec();
    struct named_link *named;
    struct addr bob = fake_addr(BOB);

    spec->max_sessions_per_ip = 1;
    spec->max_packet_rate = 10;
    spec->timeout_ns = 2 * NS_PER_S;
    spec->netem[UP] = link_of("delay=40ms,jitter=40ms,loss=10%,burst=3,dup=5%,corrupt=3%");
    spec->links = calloc(1, sizeof *spec->links);
    assert_non_null(spec->links);
    spec->links->refs = 1;
    named = &spec->links->items[spec->links->count++];
    text_copy(named->name, sizeof named->name, "slow");
    named->clients = (struct cidr_list){ malloc(sizeof(struct cidr)), 1 };
    assert_non_null(named->clients.items);
    named->clients.items[0] = cidr_of(&bob.ip, IP_BITS);
    named->link =
        (struct link_change){ .changes[DOWN] = true, .netem[DOWN] = link_of("rate=1kbit") };
    return spec;
}

static void take_step(struct fake_host *host, uint64_t *seed)
{
    static const char *const words[] = { "hello", "query", "handshake", "prove", "drop", "hello",
                                         "twice", "later", "junk",      "prove", "bye" };
    static const char *const links[] = { "off", "delay=90ms,jitter=80ms,order=keep",
                                         "loss=100%,count=2", "delay=70ms,reorder=30%,drop=3+9" };
    const char *client = clients[random_next(seed) % ARRAY_LEN(clients)];
    const char *link = links[random_next(seed) % ARRAY_LEN(links)];
    struct session *session = fake_session(host, client);
    uint64_t choice = random_next(seed) % 100;

    if (choice == 0 && session) {
        fake_order(host, session, &(struct order){ ORDER_KICK, "" });
    } else if (choice == 1 && session) {
        struct link_change change = { .changes[UP] = true, .netem[UP] = link_of(link) };

        relay_set_session_link(host->relay, session->view.id, &change);
        link_spec_unref(change.netem[UP]);
    } else if (choice == 2) {
        scripted_link(host, DOWN, link);
    } else if (choice == 3) {
        route_set_draining(host->route, !host->shard->view.draining);
    } else {
        scripted_say(host, client, choice % 2, words[random_next(seed) % ARRAY_LEN(words)]);
    }
    fake_advance(host, random_next(seed) % (40 * NS_PER_MS));
}

static void play(uint64_t seed, bool upgrades, struct outcome *outcome)
{
    struct fake_host *host = fake_host_new(busy_spec());
    uint64_t moments = ~seed;

    memset(outcome, 0, sizeof *outcome);
    for (int step = 0; step < 1500; step++) {
        take_step(host, &seed);
        if (upgrades && random_next(&moments) % 40 == 0)
            fake_upgrade(host);
        take_output(host, outcome);
    }
    relay_totals(host->relay, outcome->traffic, &outcome->sessions);
    route_read_link(host->route, 0, &outcome->tally);
    fake_host_free(host);
}

static void upgrades_at_any_moments_change_nothing(void **state)
{
    static struct outcome with;
    static struct outcome without;

    for (uint64_t seed = 1; seed <= 6; seed++) {
        play(seed, false, &without);
        play(seed, true, &with);
        assert_true(without.datagrams > 100 && without.tally.sessions_opened > 0);
        assert_memory_equal(with.heard, without.heard, sizeof with.heard);
        assert_int_equal(with.sessions, without.sessions);
        assert_memory_equal(with.traffic, without.traffic, sizeof with.traffic);
        assert_memory_equal(with.tally.traffic, without.tally.traffic, sizeof with.tally.traffic);
        assert_int_equal(with.tally.sessions_opened, without.tally.sessions_opened);
    }
}

static void ids_sources_and_keys_stay(void **state)
{
    struct fake_host *host = *state;
    struct cookie_key key = host->shard->view.cookie_key;
    uint64_t route = route_id(host->route);
    struct protocol_session bob;

    scripted_say(host, ALICE, UP, "hello");
    scripted_say(host, BOB, UP, "prove");
    scripted_say(host, CAROL, UP, "bye");
    fake_close(host, fake_session(host, ALICE));
    bob = fake_session(host, BOB)->view;
    fake_upgrade(host);
    assert_int_equal(route_id(host->route), route);
    assert_memory_equal(&host->shard->view.cookie_key, &key, sizeof key);
    assert_int_equal(fake_session(host, BOB)->view.id, bob.id);
    assert_true(fake_session(host, BOB)->proven);
    assert_true(addr_equal(&fake_session(host, BOB)->view.source, &bob.source));
    scripted_say(host, ALICE, UP, "hello");
    assert_int_equal(fake_session(host, ALICE)->view.id, 4);
}

static void what_full_queues_have_refused_stays_counted(void **state)
{
    struct fake_host *host = *state;

    while (queue_push(relay_events(host->relay), &(struct relay_event){ 0 }))
        continue;
    while (queue_refused(relay_requests(host->relay)) < 2)
        queue_push(relay_requests(host->relay), &(struct relay_request){ 0 });
    while (queue_pop(relay_events(host->relay), &(struct relay_event){ 0 }) ||
           queue_pop(relay_requests(host->relay), &(struct relay_request){ 0 }))
        continue;
    fake_upgrade(host);
    assert_int_equal(queue_refused(relay_events(host->relay)), 1);
    assert_int_equal(queue_refused(relay_requests(host->relay)), 2);
}

static struct route_spec *spec_with_backup(void)
{
    struct route_spec *spec = main_spec();

    spec->backups = (struct backup_list){ .count = 1, .port_count = 1 };
    spec->backups.items[0].addr = fake_addr(BACKUP);
    return spec;
}

static void a_route_stays_on_its_backup(void **state)
{
    struct fake_host *host = *state;

    fake_reload(host, spec_with_backup());
    probing_refused(host->shard->backend);
    fake_advance(host, 2 * NS_PER_S);
    scripted_say(host, ALICE, UP, "hello");
    fake_upgrade(host);
    assert_int_equal(host->shard->backends[0]->health, HEALTH_DOWN);
    assert_string_equal(addr_text(&host->shard->view.server).text, BACKUP);
    assert_ptr_equal(fake_session(host, ALICE)->backend, host->shard->backends[1]);
}

static void a_live_link_yields_only_to_a_change_in_the_config(void **state)
{
    struct fake_host *host = *state;
    struct route_spec *next = main_spec();

    scripted_link(host, UP, "delay=10ms");
    scripted_link(host, DOWN, "delay=20ms");
    next->netem[DOWN] = link_of("delay=30ms");
    assert_true(upgrade_to(host, next));
    assert_string_equal(link_spec_text(host->shard->netem[UP]), "delay=10ms");
    assert_string_equal(link_spec_text(host->shard->netem[DOWN]), "delay=30ms");
}

static void sessions_stay_with_their_server_and_over_new_caps(void **state)
{
    struct fake_host *host = *state;
    struct route_spec *next = scripted_spec("main", 8303, BACKUP);

    scripted_say(host, ALICE, UP, "prove");
    scripted_say(host, "192.0.2.1:5001", UP, "prove");
    fake_drain(host, FAKE_UP);
    next->max_sessions_per_ip = 1;
    assert_true(upgrade_to(host, next));
    scripted_say(host, "192.0.2.1:5001", UP, "hello");
    assert_string_equal(addr_text(&fake_take(host, FAKE_UP)->server).text, SERVER);
    scripted_say(host, BOB, UP, "hello");
    assert_string_equal(addr_text(&fake_take(host, FAKE_UP)->server).text, BACKUP);
    assert_int_equal(scripted_say(host, "192.0.2.1:5002", UP, "hello"), DROP_IP_CAP);
}

static void a_route_that_is_renamed_moved_or_gone_says_goodbye(void **state)
{
    struct fake_host *host = *state;
    struct route_spec *specs[] = { scripted_spec("renamed", 8303, SERVER),
                                   scripted_spec("renamed", 8304, SERVER),
                                   scripted_spec("other", 8305, SERVER) };
    struct traffic traffic[DIRECTIONS];
    uint64_t sessions;

    for (size_t i = 0; i < ARRAY_LEN(specs); i++) {
        scripted_say(host, ALICE, UP, "hello");
        assert_true(upgrade_to(host, specs[i]));
        assert_string_equal(scripted_heard(host, FAKE_DOWN), "stopping ");
        assert_int_equal(relay_route_count(host->relay), 1);
    }
    relay_totals(host->relay, traffic, &sessions);
    assert_int_equal(sessions, 3);
    assert_int_equal(traffic[UP].forwarded, 3);
}

static void a_retiring_route_still_delivers_its_goodbye(void **state)
{
    struct fake_host *host = *state;

    scripted_link(host, DOWN, "delay=100ms");
    scripted_say(host, ALICE, UP, "hello");
    fake_reload(host, scripted_spec("renamed", 8303, SERVER));
    fake_upgrade(host);
    fake_advance(host, 100 * NS_PER_MS - 1);
    assert_true(relay_reap(host->relay));
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "");
    fake_advance(host, 1);
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "stopping ");
    assert_false(relay_reap(host->relay));
}

static void a_waiting_route_keeps_its_drain(void **state)
{
    struct fake_host *host = *state;
    struct plan_step step = { scripted_spec("late", 8304, SERVER), .lack_key = "server" };
    struct plan plan = { host->relay, &step, 1, .may_wait = true };

    assert_true(plan_apply(&plan));
    route_set_draining(step.route, true);
    assert_true(upgrade_to(host, step.spec));
    assert_null(route_wait(host->route));
    assert_true(host->shard->view.draining);
}

static void a_name_that_does_not_resolve_keeps_its_old_address(void **state)
{
    struct fake_host *host = *state;
    struct plan_step step = { main_spec(), .lack_key = "server" };
    struct writer bytes;
    struct saved saved;
    struct error err;

    scripted_say(host, ALICE, UP, "hello");
    bytes = fake_save(host);
    fake_replace_relay(host);
    saved_start_restoring(&saved, bytes.data, bytes.len);
    relay_keep(host->relay, &saved);
    assert_true(plan_apply(&(struct plan){ host->relay, &step, 1 }));
    assert_false(step.is_update);
    assert_true(relay_resume(host->relay, step.spec, &err));
    assert_string_equal(addr_text(&route_servers(step.route)->addrs[0]).text, SERVER);
    assert_int_equal(host->sockets, 1);
    route_spec_unref(step.spec);
    free(bytes.data);
}

static void a_ban_made_meanwhile_ends_a_session(void **state)
{
    struct fake_host *host = *state;

    scripted_say(host, ALICE, UP, "prove");
    fake_ban(host, &(struct sanction){ 0 });
    fake_upgrade(host);
    assert_string_equal(fake_ended(host, ALICE), "banned");
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "kicked ");
}

static void a_session_with_no_socket_or_past_its_timeout_ends(void **state)
{
    struct fake_host *host = *state;
    struct route_spec *next = main_spec();

    scripted_say(host, ALICE, UP, "prove");
    fake_advance(host, 3 * NS_PER_S);
    scripted_say(host, BOB, UP, "prove");
    scripted_say(host, CAROL, UP, "prove");
    host->sockets_max = 2;
    next->timeout_ns = 2 * NS_PER_S;
    assert_true(upgrade_to(host, next));
    assert_string_equal(fake_ended(host, ALICE), "timeout");
    assert_null(fake_ended(host, BOB));
    assert_string_equal(fake_ended(host, CAROL), "no_socket");
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "stopping ");
}

static void a_route_that_cannot_be_restored_is_reported_and_starts_afresh(void **state)
{
    struct fake_host *host = *state;
    struct route_spec *next = main_spec();

    scripted_say(host, ALICE, UP, "hello");
    next->game = &raw_game;
    assert_false(upgrade_to(host, next));
    assert_contains(host->log, "saved route dropped route=main error=protocol \"scripted\"");
    assert_null(fake_session(host, ALICE));
    assert_int_equal(scripted_say(host, ALICE, UP, "hello"), DROP_NONE);
}

static void a_session_is_reopened_from_its_origin(void **state)
{
    struct fake_host *host = *state;
    struct session_origin origin = { { fake_addr(ALICE), host->shard->view.listen },
                                     fake_addr("127.0.0.1:40007"),
                                     fake_addr(SERVER),
                                     70,
                                     TRUST_UNKNOWN,
                                     1 };

    assert_non_null(session_reopen(host->shard, &origin));
    assert_null(session_reopen(host->shard, &origin));
    origin.peer.local.port++;
    assert_null(session_reopen(host->shard, &origin));
    shard_resume(host->shard, true);
    assert_true(fake_session(host, ALICE)->proven);
    assert_true(host->source_ports[7]);
    scripted_say(host, BOB, UP, "hello");
    assert_int_equal(fake_session(host, BOB)->view.id, 71);
    fake_advance(host, host->shard->spec->timeout_ns);
    assert_string_equal(fake_ended(host, ALICE), "timeout");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(upgrades_at_any_moments_change_nothing),
        SCRIPTED_TEST(ids_sources_and_keys_stay),
        SCRIPTED_TEST(what_full_queues_have_refused_stays_counted),
        SCRIPTED_TEST(a_route_stays_on_its_backup),
        SCRIPTED_TEST(a_live_link_yields_only_to_a_change_in_the_config),
        SCRIPTED_TEST(sessions_stay_with_their_server_and_over_new_caps),
        SCRIPTED_TEST(a_route_that_is_renamed_moved_or_gone_says_goodbye),
        SCRIPTED_TEST(a_retiring_route_still_delivers_its_goodbye),
        SCRIPTED_TEST(a_waiting_route_keeps_its_drain),
        SCRIPTED_TEST(a_name_that_does_not_resolve_keeps_its_old_address),
        SCRIPTED_TEST(a_ban_made_meanwhile_ends_a_session),
        SCRIPTED_TEST(a_session_with_no_socket_or_past_its_timeout_ends),
        SCRIPTED_TEST(a_route_that_cannot_be_restored_is_reported_and_starts_afresh),
        SCRIPTED_TEST(a_session_is_reopened_from_its_origin),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
