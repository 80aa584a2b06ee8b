/* What a link does exactly. Its statistics are in theory_test.c. */
#include "support/links.h"
#include "support/test.h"

#include "base/random.h"

#include <stdlib.h>
#include <string.h>

#define MS NS_PER_MS

static void delayed_packets_leave_on_time_and_in_order(void **state)
{
    struct test_link t;

    test_link_init(&t, "delay=50ms", NULL, 1);
    assert_int_equal(link_deadline(t.link), NEVER);
    for (uint64_t i = 0; i < 900; i++)
        assert_int_equal(test_link_offer(&t, 10, i / 300 * MS).delay_ns, 50 * MS);
    for (uint64_t i = 0; i < 900; i++)
        test_link_expect(&t, i + 1, (50 + i / 300) * MS);
    assert_int_equal(link_deadline(t.link), NEVER);
    test_link_fini(&t);
}

static void payloads_of_any_size_arrive_whole(void **state)
{
    static uint8_t data[DATAGRAM_MAX];
    const size_t sizes[] = { 0, 1, 1500, DATAGRAM_MAX };
    struct test_link t;
    uint64_t seed = 1;

    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)random_next(&seed);
    test_link_init(&t, "delay=1ms,dup=100%", NULL, 1);
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        assert_true(
            link_offer(t.link, &(struct link_datagram){ data, sizes[i], i + 1, 77 }, 5).duplicated);
        for (int copy = 0; copy < 2; copy++) {
            struct packet *packet = link_take(t.link, NEVER);

            assert_int_equal(packet->len, sizes[i]);
            assert_memory_equal(packet->data, data, sizes[i]);
            assert_int_equal(packet->tag, 77);
            assert_int_equal(packet->offered_ns, 5);
            assert_int_equal(packet->copy, copy);
            free(packet);
        }
    }
    test_link_fini(&t);
}

static void jittered_packets_leave_by_their_due_time(void **state)
{
    enum { COUNT = 20000 };
    static uint64_t due_ns[COUNT + 1];
    uint64_t last_ns = 0;
    uint64_t last_tag = 0;
    size_t taken = 0;
    struct test_link t;

    /* The clamp at zero makes many ties. */
    test_link_init(&t, "delay=5ms,jitter=40ms,limit=100000", NULL, 2);
    for (uint64_t now_ns = 0; taken < COUNT; now_ns += MS) {
        struct packet *packet;

        for (int i = 0; i < 50 && t.offered < COUNT; i++) {
            uint64_t delay_ns = test_link_offer(&t, 1, now_ns).delay_ns;

            due_ns[t.offered] = now_ns + delay_ns;
        }
        for (; (packet = link_take(t.link, TEST_LINK_BORN_NS + now_ns)); taken++) {
            assert_in_range(now_ns - due_ns[packet->tag], 0, MS - 1);
            assert_true(due_ns[packet->tag] > last_ns ||
                        (due_ns[packet->tag] == last_ns && packet->tag > last_tag));
            last_ns = due_ns[packet->tag];
            last_tag = packet->tag;
            free(packet);
        }
    }
    test_link_fini(&t);
}

static void order_keep_never_reorders(void **state)
{
    struct test_link t;

    test_link_init(&t, "delay=50ms,jitter=40ms,dist=pareto,order=keep", NULL, 3);
    for (uint64_t i = 0; i < 1000; i++)
        test_link_offer(&t, 1, i * MS);
    for (uint64_t i = 1; i <= 1000; i++)
        test_link_expect(&t, i, link_deadline(t.link) - TEST_LINK_BORN_NS);
    test_link_fini(&t);
}

static void rate_sends_one_packet_after_another(void **state)
{
    struct test_link t;

    test_link_init(&t, "rate=1mbit,delay=20ms", NULL, 1);
    for (uint64_t i = 0; i < 3; i++)
        test_link_offer(&t, 1250, i * MS);
    test_link_expect(&t, 1, 30 * MS);
    test_link_expect(&t, 2, 40 * MS);
    test_link_expect(&t, 3, 50 * MS);
    /* An idle link saves nothing up. */
    assert_int_equal(test_link_offer(&t, 125, 900 * MS).delay_ns, 21 * MS);
    test_link_fini(&t);
}

static void a_full_queue_drops_the_newcomer_and_wastes_no_capacity(void **state)
{
    struct test_link t;

    test_link_init(&t, "rate=1mbit,limit=2", NULL, 1);
    test_link_offer(&t, 1250, 0);
    test_link_offer(&t, 1250, 0);
    assert_int_equal(test_link_offer(&t, 1250, 0).fate, LINK_QUEUE_FULL);
    test_link_expect(&t, 1, 10 * MS);
    assert_int_equal(test_link_offer(&t, 1250, 10 * MS).fate, LINK_QUEUED);
    test_link_expect(&t, 2, 20 * MS);
    test_link_expect(&t, 4, 30 * MS);
    test_link_fini(&t);
}

static void the_default_limit_is_a_thousand(void **state)
{
    struct test_link t;

    test_link_init(&t, "delay=1s", NULL, 1);
    while (test_link_offer(&t, 1, 0).fate == LINK_QUEUED)
        continue;
    assert_int_equal(link_queued(t.link), 1000);
    test_link_fini(&t);
}

static void a_backlog_of_weeks_counts_as_a_full_queue(void **state)
{
    struct test_link t;

    test_link_init(&t, "rate=1bit", NULL, 1);
    assert_int_equal(test_link_offer(&t, DATAGRAM_MAX, 0).fate, LINK_QUEUED);
    assert_int_equal(test_link_offer(&t, DATAGRAM_MAX, 0).fate, LINK_QUEUE_FULL);
    test_link_fini(&t);
}

static void links_share_one_budget(void **state)
{
    struct test_link t;
    struct link *other;
    const struct link_datagram small = { (const uint8_t[600]){ 0 }, 600, 1, 1 };

    test_link_init(&t, "delay=1s", NULL, 1);
    t.budget.max = 10500;
    other = link_new(link_spec_of(t.link), 2, 0, &t.budget);
    assert_int_equal(test_link_offer(&t, 10000, 0).fate, LINK_QUEUED);
    assert_int_equal(link_offer(other, &small, 0).fate, LINK_NO_MEMORY);
    test_link_expect(&t, 1, NS_PER_S);
    assert_int_equal(link_offer(other, &small, 0).fate, LINK_QUEUED);
    link_free(other);
    test_link_fini(&t);
}

static void mtu_drops_only_larger_datagrams(void **state)
{
    struct test_link t;

    test_link_init(&t, "mtu=1200", NULL, 1);
    assert_int_equal(test_link_offer(&t, 1200, 0).fate, LINK_QUEUED);
    assert_int_equal(test_link_offer(&t, 1201, 0).fate, LINK_TOO_LARGE);
    test_link_fini(&t);
}

static void drop_loses_exactly_the_listed_packets(void **state)
{
    struct test_link t;

    test_link_init(&t, "drop=7+3+20-22", NULL, 1);
    for (uint64_t n = 1; n <= 50; n++)
        assert_int_equal(test_link_pass(&t, 1, 0).fate == LINK_LOST,
                         n == 3 || n == 7 || (n >= 20 && n <= 22));
    test_link_fini(&t);
}

static void after_leaves_the_start_clean(void **state)
{
    struct test_link t;

    test_link_init(&t, "after=3s,loss=100%,delay=1s,mtu=10", NULL, 1);
    test_link_offer(&t, 100, 3 * NS_PER_S - 1);
    test_link_expect(&t, 1, 3 * NS_PER_S - 1);
    assert_int_equal(test_link_offer(&t, 1, 3 * NS_PER_S).fate, LINK_LOST);
    test_link_fini(&t);
}

static void a_change_keeps_what_is_queued_and_its_order(void **state)
{
    struct test_link t;

    test_link_init(&t, "delay=400ms", NULL, 1);
    test_link_offer(&t, 1, 0);
    test_link_set(&t, "loss=100%,limit=1", 10 * MS);
    assert_int_equal(test_link_offer(&t, 1, 10 * MS).fate, LINK_LOST);
    test_link_set(&t, "off", 20 * MS);
    test_link_offer(&t, 1, 20 * MS);
    test_link_expect(&t, 1, 400 * MS);
    test_link_expect(&t, 3, 400 * MS);
    assert_int_equal(test_link_offer(&t, 1, 401 * MS).delay_ns, 0);
    test_link_fini(&t);
}

static void a_mended_link_does_not_wait_for_a_long_backlog(void **state)
{
    struct test_link t;

    test_link_init(&t, "rate=1kbit", NULL, 1);
    test_link_offer(&t, 1250, 0);
    test_link_set(&t, "rate=1kbit,corrupt=1%", 0);
    test_link_offer(&t, 1250, 0);
    test_link_set(&t, "rate=1mbit", 0);
    test_link_offer(&t, 1250, 0);
    test_link_expect(&t, 3, 10 * MS);
    test_link_expect(&t, 1, 10 * NS_PER_S);
    test_link_expect(&t, 2, 20 * NS_PER_S);
    test_link_fini(&t);
}

/* Bit i is set if packet `first + i` is lost. */
static uint64_t losses(const char *spec, uint64_t seed, uint64_t first)
{
    struct test_link t;
    uint64_t lost = 0;

    test_link_init(&t, spec, NULL, seed);
    t.offered = first - 1;
    for (unsigned i = 0; i < 64; i++)
        lost |= (uint64_t)(test_link_pass(&t, 10, i * MS).fate == LINK_LOST) << i;
    test_link_fini(&t);
    return lost;
}

static void other_keys_never_change_which_packets_are_lost(void **state)
{
    assert_int_equal(losses("loss=30%", 5, 1),
                     losses("loss=30%,delay=9,jitter=5,dup=50%,corrupt=9%,reorder=9%", 5, 1));
    assert_int_equal(losses("loss=30%,burst=4", 5, 1),
                     losses("loss=30%,burst=4,jitter=5,dist=normal,dup=50%", 5, 1));
    assert_int_not_equal(losses("loss=30%", 5, 1), losses("loss=30%", 6, 1));
}

static void a_packet_is_lost_whether_or_not_the_link_saw_those_before(void **state)
{
    const char *const specs[] = { "loss=30%", "loss=30%,burst=8", "loss=45%,burst=1",
                                  "loss=50%,burst=1" };

    for (size_t i = 0; i < ARRAY_LEN(specs); i++)
        for (uint64_t skipped = 1; skipped < 60; skipped++)
            assert_int_equal(losses(specs[i], skipped, 1) >> skipped << skipped,
                             losses(specs[i], skipped, 1 + skipped) << skipped);
}

/* Offers each word as a datagram, and spells what became of it. */
static void assert_fates(struct test_link *t, const char *words, const char *expected)
{
    char fates[32] = "";

    for (size_t i = 0; *words; i++) {
        size_t len = strcspn(words, " ");
        struct link_datagram datagram = { (const uint8_t *)words, len, ++t->offered };
        struct link_outcome outcome = link_offer(t->link, &datagram, TEST_LINK_BORN_NS);

        if (outcome.fate == LINK_LOST)
            fates[i] = 'x';
        else if (outcome.duplicated && outcome.corrupted && outcome.reordered)
            fates[i] = '!';
        else if (!outcome.duplicated && !outcome.corrupted && outcome.delay_ns == 50 * MS)
            fates[i] = '.';
        words += len + (words[len] != 0);
    }
    assert_string_equal(fates, expected);
}

static void match_size_and_count_choose_the_datagrams(void **state)
{
    static const char *const cases[][2] = {
        { "delay=50ms,loss=100%,match=0:61", "xx.x.x" },
        { "delay=50ms,loss=100%,match=1:6263", "...xx." },
        { "delay=50ms,loss=100%,size=2-3", ".x.x.x" },
        { "delay=50ms,loss=100%,count=2", "xx...." },
        { "delay=50ms,loss=100%,match=0:61,size=2-9,count=2,drop=5", ".x.xx." },
        { "delay=50ms,dup=100%,corrupt=100%,reorder=100%,size=1,count=1", "!....." },
    };
    struct test_link t;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        test_link_init(&t, cases[i][0], NULL, 1);
        assert_fates(&t, "a ab b abc bbcd ab", cases[i][1]);
        test_link_fini(&t);
    }
}

static void count_starts_after_the_clean_start_and_with_each_spec(void **state)
{
    struct test_link t;

    test_link_init(&t, "loss=100%,count=1,after=1s", NULL, 1);
    assert_int_equal(test_link_pass(&t, 1, 0).fate, LINK_QUEUED);
    assert_int_equal(test_link_pass(&t, 1, NS_PER_S).fate, LINK_LOST);
    assert_int_equal(test_link_pass(&t, 1, NS_PER_S).fate, LINK_QUEUED);
    test_link_set(&t, "loss=100%,count=1", NS_PER_S);
    assert_int_equal(test_link_pass(&t, 1, NS_PER_S).fate, LINK_LOST);
    test_link_fini(&t);
    assert_int_equal(losses("loss=30%,burst=4,count=20", 42, 1),
                     losses("loss=30%,burst=4", 42, 1) & 0xfffff);
}

/* People keep seeds in their own tests, so a new version must deal the same fates. */
static void a_seed_means_the_same_in_every_version(void **state)
{
    struct test_link t;

    assert_int_equal(losses("loss=30%", 42, 1), 0x84000948c4230100);
    assert_int_equal(losses("loss=30%,burst=4", 42, 1), 0xfe30000);
    test_link_init(&t, "delay=50ms,jitter=10ms", NULL, 42);
    assert_int_equal(test_link_offer(&t, 1, 0).delay_ns, 49280073);
    test_link_fini(&t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(delayed_packets_leave_on_time_and_in_order),
        cmocka_unit_test(payloads_of_any_size_arrive_whole),
        cmocka_unit_test(jittered_packets_leave_by_their_due_time),
        cmocka_unit_test(order_keep_never_reorders),
        cmocka_unit_test(rate_sends_one_packet_after_another),
        cmocka_unit_test(a_full_queue_drops_the_newcomer_and_wastes_no_capacity),
        cmocka_unit_test(the_default_limit_is_a_thousand),
        cmocka_unit_test(a_backlog_of_weeks_counts_as_a_full_queue),
        cmocka_unit_test(links_share_one_budget),
        cmocka_unit_test(mtu_drops_only_larger_datagrams),
        cmocka_unit_test(drop_loses_exactly_the_listed_packets),
        cmocka_unit_test(after_leaves_the_start_clean),
        cmocka_unit_test(a_change_keeps_what_is_queued_and_its_order),
        cmocka_unit_test(a_mended_link_does_not_wait_for_a_long_backlog),
        cmocka_unit_test(other_keys_never_change_which_packets_are_lost),
        cmocka_unit_test(a_packet_is_lost_whether_or_not_the_link_saw_those_before),
        cmocka_unit_test(match_size_and_count_choose_the_datagrams),
        cmocka_unit_test(count_starts_after_the_clean_start_and_with_each_spec),
        cmocka_unit_test(a_seed_means_the_same_in_every_version),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
