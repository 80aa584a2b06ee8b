#include "support/scripted.h"

#include "config/access_lists.h"
#include "config/types_access.h"

#include <stdlib.h>

#define SERVER "10.0.0.2:8310"

static struct change_result reload_two(struct fake_host *host, struct route_spec *first,
                                       struct route_spec *second)
{
    return fake_plan(host, (struct route_spec *[]){ first, second }, 2);
}

static void a_route_that_keeps_its_name_and_port_keeps_its_sessions(void **state)
{
    struct fake_host *host = *state;
    struct route_spec *next = scripted_spec("main", 8303, SERVER);
    const struct route *before = host->route;

    scripted_say(host, ALICE, UP, "hello");
    next->timeout_ns = 5 * NS_PER_S;
    fake_reload(host, next);
    assert_ptr_equal(host->route, before);
    assert_null(fake_ended(host, ALICE));
    fake_advance(host, 5 * NS_PER_S);
    assert_string_equal(fake_ended(host, ALICE), "timeout");
}

static void another_name_or_port_is_another_route(void **state)
{
    struct fake_host *host = *state;

    scripted_say(host, ALICE, UP, "hello");
    fake_reload(host, scripted_spec("renamed", 8303, SERVER));
    scripted_say(host, BOB, UP, "hello");
    fake_reload(host, scripted_spec("renamed", 8304, SERVER));
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "stopping stopping ");
    assert_int_equal(relay_route_count(host->relay), 1);
}

static void a_port_in_use_leaves_every_route_as_it_was(void **state)
{
    struct fake_host *host = *state;
    const struct route_spec *before = route_spec_of(host->route);
    struct change_result result;

    scripted_say(host, ALICE, UP, "hello");
    host->taken_port = 8304;
    result = reload_two(host, scripted_spec("main", 8303, "10.0.0.3:8310"),
                        scripted_spec("side", 8304, SERVER));
    assert_int_equal(result.status, CHANGE_CONFLICT);
    assert_string_equal(result.key, "listen");
    assert_contains(result.err.text, "route \"side\": cannot listen");
    assert_ptr_equal(route_spec_of(host->route), before);
    assert_int_equal(relay_route_count(host->relay), 1);
    assert_null(fake_ended(host, ALICE));
}

static void routes_that_lead_round_are_refused_and_a_chain_is_not(void **state)
{
    struct fake_host *host = *state;
    struct change_result result = reload_two(host, scripted_spec("main", 8303, "127.0.0.1:8304"),
                                             scripted_spec("side", 8304, "0.0.0.0:8303"));
    struct addr own = fake_addr("127.0.0.1:8303");

    assert_int_equal(result.status, CHANGE_INVALID);
    assert_string_equal(result.key, "server");
    assert_contains(result.err.text, "leads back to the route \"main\"");
    assert_false(plan_move_server(host->route, 0, &own, &result.err));
    assert_contains(result.err.text, "points at itself");
    result = reload_two(host, scripted_spec("main", 8303, "127.0.0.1:8304"),
                        scripted_spec("side", 8304, SERVER));
    assert_int_equal(result.status, CHANGE_DONE);
}

static void a_client_that_is_no_longer_allowed_is_kicked(void **state)
{
    struct fake_host *host = *state;
    struct route_spec *next = scripted_spec("main", 8303, SERVER);
    struct addr alice = fake_addr(ALICE);
    struct error err;

    scripted_say(host, ALICE, UP, "hello");
    scripted_say(host, BOB, UP, "hello");
    assert_true(type_inline_list.parse(ip_text(&alice.ip).text,
                                       &next->access.lists[ACCESS_DENY].written, &err));
    assert_null(access_lists_load(next, NULL, &err));
    fake_reload(host, next);
    assert_string_equal(fake_ended(host, ALICE), "kicked");
    assert_null(fake_ended(host, BOB));
}

static void a_link_that_was_set_live_outlasts_a_reload(void **state)
{
    struct fake_host *host = *state;

    scripted_link(host, UP, "loss=100%");
    fake_reload(host, scripted_spec("main", 8303, SERVER));
    assert_int_equal(scripted_say(host, ALICE, UP, "hello"), DROP_LINK_LOSS);
}

static void a_removed_route_has_a_second_for_its_links(void **state)
{
    struct fake_host *host = *state;

    scripted_link(host, DOWN, "delay=900ms");
    scripted_link(host, UP, "delay=2s");
    scripted_say(host, ALICE, UP, "too slow");
    assert_int_equal(fake_plan(host, NULL, 0).status, CHANGE_DONE);
    assert_null(relay_next_route(host->relay, NULL));
    assert_true(relay_reap(host->relay));
    fake_advance(host, 900 * NS_PER_MS);
    assert_string_equal(scripted_heard(host, FAKE_DOWN), "stopping ");
    assert_false(relay_reap(host->relay));
    assert_string_equal(scripted_heard(host, FAKE_UP), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED_TEST(a_route_that_keeps_its_name_and_port_keeps_its_sessions),
        SCRIPTED_TEST(another_name_or_port_is_another_route),
        SCRIPTED_TEST(a_port_in_use_leaves_every_route_as_it_was),
        SCRIPTED_TEST(routes_that_lead_round_are_refused_and_a_chain_is_not),
        SCRIPTED_TEST(a_client_that_is_no_longer_allowed_is_kicked),
        SCRIPTED_TEST(a_link_that_was_set_live_outlasts_a_reload),
        SCRIPTED_TEST(a_removed_route_has_a_second_for_its_links),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
