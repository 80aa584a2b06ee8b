#include "base/random.h"
#include "base/text.h"
#include "moderation/sanction.h"
#include "support/test.h"

#include <string.h>

static int set_up(void **state)
{
    *state = sanctions_new();
    return *state == NULL;
}

static int tear_down(void **state)
{
    sanctions_free(*state);
    return 0;
}

static uint64_t put_sanction(struct sanctions *table, struct sanction sanction)
{
    bool is_new = !sanctions_exact(table, sanction.kind, &sanction.range, sanction.route);
    struct error err;

    assert_true(sanctions_reserve(table, is_new, 1, &err));
    sanctions_put(table, &sanction);
    return sanction.id;
}

static uint64_t ban(struct sanctions *table, const char *range, const char *route, int64_t until_ms)
{
    struct sanction sanction = { .kind = SANCTION_BAN, .until_ms = until_ms };
    struct error err;

    assert_true(cidr_parse(range, &sanction.range, &err));
    text_copy(sanction.route, sizeof sanction.route, route);
    return put_sanction(table, sanction);
}

static uint64_t ban_on(struct sanctions *table, const char *address, const char *route, int64_t now)
{
    struct sanction found;
    struct error err;
    struct ip ip;

    assert_true(ip_parse(address, &ip, &err));
    assert_false(sanctions_find(table, SANCTION_MUTE, &ip, route, now, &found));
    return sanctions_find(table, SANCTION_BAN, &ip, route, now, &found) ? found.id : 0;
}

static void range_holds_to_its_edges(void **state)
{
    uint64_t id = ban(*state, "192.0.2.64/26", "", 0);

    assert_int_equal(ban_on(*state, "192.0.2.63", "main", 0), 0);
    assert_int_equal(ban_on(*state, "192.0.2.64", "main", 0), id);
    assert_int_equal(ban_on(*state, "::ffff:192.0.2.127", "main", 0), id);
    assert_int_equal(ban_on(*state, "192.0.2.128", "main", 0), 0);
}

static void families_do_not_cover_each_other(void **state)
{
    uint64_t v6 = ban(*state, "::/0", "a", 0);
    uint64_t v4 = ban(*state, "0.0.0.0/0", "b", 0);

    assert_int_equal(ban_on(*state, "2001:db8::1", "a", 0), v6);
    assert_int_equal(ban_on(*state, "192.0.2.1", "a", 0), 0);
    assert_int_equal(ban_on(*state, "192.0.2.1", "b", 0), v4);
    assert_int_equal(ban_on(*state, "2001:db8::1", "b", 0), 0);
}

static void the_one_that_ends_last_is_found(void **state)
{
    uint64_t longer = ban(*state, "192.0.2.0/24", "", 200);
    uint64_t endless = ban(*state, "192.0.2.1", "side", 0);

    ban(*state, "192.0.2.1", "", 100);
    assert_int_equal(ban_on(*state, "192.0.2.1", "main", 199), longer);
    assert_int_equal(ban_on(*state, "192.0.2.1", "main", 200), 0);
    assert_int_equal(ban_on(*state, "192.0.2.1", "side", 0), endless);
}

static void newer_replaces_older_and_its_expiry(void **state)
{
    struct sanction over;
    uint64_t other;

    ban(*state, "192.0.2.1", "", 100);
    other = ban(*state, "192.0.2.2", "", 300);
    ban(*state, "192.0.2.1", "", 0);
    assert_int_equal(sanctions_count(*state, SANCTION_BAN), 2);
    assert_int_equal(sanctions_next(*state, NULL)->id, other);
    assert_false(sanctions_take_expired(*state, 299, &over));
    assert_true(sanctions_take_expired(*state, 300, &over));
    assert_int_equal(over.id, other);
    assert_null(sanctions_by_id(*state, other));
    assert_false(sanctions_take_expired(*state, INT64_MAX, &over));
}

static void full_table_refuses_only_what_is_new(void **state)
{
    struct sanction sanction = { .range.bits = IP_BITS };
    struct error err;

    for (uint32_t i = 0; i < SANCTIONS_MAX; i++) {
        sanction.range.ip = ip_from_v4(i);
        put_sanction(*state, sanction);
    }
    assert_true(sanctions_reserve(*state, 0, 1, &err));
    assert_false(sanctions_reserve(*state, 1, 1, &err));
    assert_contains(err.text, "limit of 250000");
}

static int64_t end_by_scanning(const struct sanctions *table, const struct sanction *like,
                               const struct ip *ip)
{
    int64_t end = 0;

    for (const struct sanction *s = NULL; (s = sanctions_next(table, s));)
        if (s->kind == like->kind && cidr_contains(&s->range, ip) &&
            (!s->route[0] || strcmp(s->route, like->route) == 0))
            end = MAX(end, s->until_ms);
    return end;
}

static void lookup_agrees_with_a_scan(void **state)
{
    static const char *const routes[] = { "", "a", "b" };
    uint64_t seed = 1;

    for (int step = 0; step < 5000; step++) {
        struct ip ip = ip_from_v4((uint32_t)(random_next(&seed) % 64));
        struct sanction s = { .kind = (enum sanction_kind)(random_next(&seed) % 2),
                              .range = cidr_of(&ip, 124 + (unsigned)(random_next(&seed) % 5)),
                              .until_ms = 1 + (int64_t)(random_next(&seed) % 1000) };
        const struct sanction *old;
        struct sanction found = { 0 };

        text_copy(s.route, sizeof s.route, routes[random_next(&seed) % ARRAY_LEN(routes)]);
        old = sanctions_exact(*state, s.kind, &s.range, s.route);
        if (old && random_next(&seed) % 4)
            sanctions_remove(*state, old);
        else
            put_sanction(*state, s);
        sanctions_find(*state, s.kind, &ip, s.route, 0, &found);
        assert_int_equal(found.until_ms, end_by_scanning(*state, &s, &ip));
    }
}

static void cursor_outlasts_the_entry_that_it_is_on(void **state)
{
    uint64_t first = ban(*state, "192.0.2.1", "", 0);
    uint64_t second = ban(*state, "192.0.2.2", "", 0);
    uint64_t third = ban(*state, "192.0.2.3", "", 0);
    struct sanction_cursor cursor;
    uint64_t replacement;

    sanction_cursor_init(&cursor, *state);
    assert_int_equal(sanction_cursor_next(&cursor)->id, first);
    sanctions_remove(*state, sanctions_by_id(*state, first));
    assert_int_equal(sanction_cursor_next(&cursor)->id, second);
    replacement = ban(*state, "192.0.2.2", "", 5000);
    assert_int_equal(sanction_cursor_next(&cursor)->id, third);
    assert_int_equal(sanction_cursor_next(&cursor)->id, replacement);
    assert_null(sanction_cursor_next(&cursor));
    sanction_cursor_fini(&cursor);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(range_holds_to_its_edges),
        TEST(families_do_not_cover_each_other),
        TEST(the_one_that_ends_last_is_found),
        TEST(newer_replaces_older_and_its_expiry),
        TEST(full_table_refuses_only_what_is_new),
        TEST(lookup_agrees_with_a_scan),
        TEST(cursor_outlasts_the_entry_that_it_is_on),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
