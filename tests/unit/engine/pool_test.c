#include "support/test.h"

#include "engine/pool.h"

static const uint8_t key[POOL_KEY_BYTES] = "0123456789abcdef";

static struct ip ip_of(const char *text)
{
    struct error err;
    struct ip ip;

    assert_true(ip_parse(text, &ip, &err));
    return ip;
}

/* `range` is NULL for auto. */
static struct pool pool_of(const char *range, const char *server)
{
    struct pool_spec spec = { .mode = range ? POOL_RANGE : POOL_AUTO };
    struct ip server_ip = ip_of(server);
    struct error err;
    struct pool pool;

    assert_true(!range || cidr_parse(range, &spec.range, &err));
    assert_true(pool_init(&pool, &spec, &server_ip, key, &err));
    return pool;
}

static struct addr_text source_for(const struct pool *pool, const char *client)
{
    struct ip ip = ip_of(client);
    struct pool_table mappings;
    enum pool_news news;
    struct pool_mapping *mapping;
    struct addr_text text;

    assert_true(pool_table_init(&mappings));
    mapping = pool_take(&mappings, pool, &ip, &news);
    text = ip_text(&mapping->source);
    pool_return(&mappings, mapping);
    pool_table_fini(&mappings);
    return text;
}

static void auto_serves_only_a_server_on_ipv4_loopback(void **state)
{
    assert_true(pool_of(NULL, "127.0.0.1").enabled);
    assert_false(pool_of(NULL, "::1").enabled);
    assert_false(pool_of(NULL, "192.0.2.1").enabled);
}

/* A server's bans are on these addresses, so the mapping must outlast an upgrade. */
static void a_key_always_gives_a_client_the_same_address(void **state)
{
    struct pool pool = pool_of(NULL, "127.0.0.1");

    assert_string_equal(source_for(&pool, "203.0.113.7").text, "127.224.123.118");
    pool.key[0] ^= 1;
    assert_string_not_equal(source_for(&pool, "203.0.113.7").text, "127.224.123.118");
}

static void an_ipv6_network_is_one_client(void **state)
{
    struct pool pool = pool_of(NULL, "127.0.0.1");

    assert_string_equal(source_for(&pool, "2001:db8::1").text,
                        source_for(&pool, "2001:db8::ffff:2").text);
    assert_string_not_equal(source_for(&pool, "2001:db8::1").text,
                            source_for(&pool, "2001:db8:0:1::1").text);
}

static void localhost_alone_is_seen_as_localhost(void **state)
{
    struct pool whole = pool_of(NULL, "127.0.0.1");
    struct pool tiny = pool_of("127.0.0.0/30", "127.0.0.1");

    assert_string_equal(source_for(&whole, "127.0.0.1").text, "127.0.0.1");
    assert_string_equal(source_for(&whole, "::1").text, "127.0.0.1");
    for (uint32_t i = 2; i < 50; i++) {
        struct ip client = ip_from_v4(0x7f000000 + i);

        assert_string_equal(source_for(&tiny, ip_text(&client).text).text, "127.0.0.2");
    }
}

static void clients_are_kept_apart_until_the_pool_runs_out(void **state)
{
    enum { SIZE = 14 };
    struct pool pool = pool_of("127.9.0.0/28", "127.0.0.1");
    struct pool_mapping *held[SIZE + 1];
    struct pool_table mappings;
    enum pool_news news;
    size_t moved = 0;

    assert_true(pool_table_init(&mappings));
    for (uint32_t i = 0; i <= SIZE; i++) {
        struct ip client = ip_from_v4(0xcb007100 + i);

        held[i] = pool_take(&mappings, &pool, &client, &news);
        assert_true(cidr_contains(&pool.range, &held[i]->source));
        assert_int_equal(news == POOL_SHARED, i == SIZE);
        moved += news == POOL_MOVED;
    }
    assert_int_equal(mappings.by_source.count, SIZE);
    assert_true(moved > 0);
    /* A client that was moved keeps its place for a second session, even once its home is free. */
    for (uint32_t i = 0; i <= SIZE; i++) {
        struct ip client = ip_from_v4(0xcb007100 + i);

        if (i < SIZE) {
            assert_ptr_equal(pool_take(&mappings, &pool, &client, &news), held[i]);
            pool_return(&mappings, held[i]);
        }
        pool_return(&mappings, held[i]);
    }
    assert_int_equal(mappings.by_source.count + mappings.moved.count, 0);
    pool_table_fini(&mappings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_serves_only_a_server_on_ipv4_loopback),
        cmocka_unit_test(a_key_always_gives_a_client_the_same_address),
        cmocka_unit_test(an_ipv6_network_is_one_client),
        cmocka_unit_test(localhost_alone_is_seen_as_localhost),
        cmocka_unit_test(clients_are_kept_apart_until_the_pool_runs_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
