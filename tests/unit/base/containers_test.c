#include "support/test.h"

#include "base/array.h"
#include "base/limiter.h"
#include "base/queue.h"
#include "base/random.h"
#include "base/table.h"
#include "base/timers.h"

#include <poll.h>
#include <stdlib.h>

enum { ITEMS = 300, STEPS = 20000 };

struct item {
    uint32_t key;
    struct table_node node;
    struct timer timer;
    uint64_t due_ns;
    bool present;
};

static void an_array_keeps_its_items_as_it_doubles(void **state)
{
    size_t *items = NULL;
    size_t capacity = 0;

    for (size_t i = 0; i < ITEMS; i++) {
        assert_true(ARRAY_RESERVE(items, capacity, i + 1));
        items[i] = i;
    }
    assert_int_equal(capacity, 512);
    for (size_t i = 0; i < ITEMS; i++)
        assert_int_equal(items[i], i);
    free(items);
}

static void a_table_holds_what_was_put_in_and_not_taken_out(void **state)
{
    struct item items[ITEMS] = { 0 };
    struct table table;
    uint64_t seed = 1;
    size_t walked = 0;

    assert_true(TABLE_INIT(&table, struct item, node, key));
    for (int step = 0; step < STEPS; step++) {
        uint32_t key = (uint32_t)(random_next(&seed) % ITEMS);
        struct item *item = &items[key];

        assert_ptr_equal(table_find(&table, &key), item->present ? item : NULL);
        item->key = key;
        (item->present ? table_remove : table_insert)(&table, item);
        item->present = !item->present;
    }
    for (struct item *item = NULL; (item = table_next(&table, item)); walked++)
        assert_true(item->present);
    assert_int_equal(walked, table.count);
    table_fini(&table);
}

static void timers_come_out_earliest_first(void **state)
{
    struct item items[ITEMS] = { 0 };
    struct timers timers = { 0 };
    uint64_t seed = 2;

    assert_true(timers_reserve(&timers, ITEMS));
    for (size_t i = 0; i < ITEMS; i++)
        items[i].due_ns = NEVER;
    for (int step = 0; step < STEPS; step++) {
        struct item *item = &items[random_next(&seed) % ITEMS];
        uint64_t earliest = NEVER;

        item->due_ns = step % 5 ? 1 + random_next(&seed) % 1000 : NEVER;
        timers_set(&timers, &item->timer, item->due_ns);
        for (size_t i = 0; i < ITEMS; i++)
            earliest = MIN(earliest, items[i].due_ns);
        assert_int_equal(timers_deadline(&timers), earliest);
        if (earliest == NEVER || step % 3)
            continue;
        assert_null(timers_take(&timers, earliest - 1));
        item = CONTAINER_OF(timers_take(&timers, earliest), struct item, timer);
        assert_int_equal(item->due_ns, earliest);
        item->due_ns = NEVER;
    }
    timers_fini(&timers);
}

static bool is_readable(const struct queue *queue)
{
    return poll(&(struct pollfd){ .fd = queue_fd(queue), .events = POLLIN }, 1, 0) == 1;
}

static void a_full_queue_refuses_and_keeps_its_order(void **state)
{
    struct error err;
    struct queue *queue = queue_new(sizeof(int), 2, &err);
    int item;

    assert_false(is_readable(queue));
    assert_true(queue_push(queue, &(int){ 1 }));
    assert_true(queue_push(queue, &(int){ 2 }));
    assert_false(queue_push(queue, &(int){ 3 }));
    assert_int_equal(queue_refused(queue), 1);
    assert_true(queue_pop(queue, &item) && item == 1);
    assert_true(queue_push(queue, &(int){ 4 }));
    assert_true(queue_pop(queue, &item) && item == 2);
    assert_true(is_readable(queue));
    assert_true(queue_pop(queue, &item) && item == 4);
    assert_false(queue_pop(queue, &item));
    assert_false(is_readable(queue));
    queue_free(queue);
}

static void a_bucket_gives_its_burst_and_then_its_rate(void **state)
{
    const struct rate rate = { 5, NS_PER_S };
    struct bucket bucket = { 0 };

    for (int i = 0; i < 5; i++)
        assert_true(bucket_take(&bucket, rate, 1, 0));
    assert_false(bucket_take(&bucket, rate, 1, NS_PER_S - 1));
    assert_true(bucket_take(&bucket, rate, 1, NS_PER_S));
    assert_false(bucket_take(&bucket, rate, 6, 100 * NS_PER_S));
    assert_true(bucket_take(&bucket, rate, 5, 100 * NS_PER_S));
}

static void a_full_limiter_forgets_the_quietest_source(void **state)
{
    struct limiter *limiter = limiter_new((struct rate){ 1, NS_PER_S }, 2);
    struct ip loud = ip_from_v4(1);
    struct ip quiet = ip_from_v4(2);
    struct ip other = ip_from_v4(3);

    assert_true(limiter_take(limiter, &loud, 0));
    assert_true(limiter_take(limiter, &quiet, 0));
    assert_false(limiter_take(limiter, &loud, 0));
    assert_true(limiter_take(limiter, &other, 0));
    assert_false(limiter_take(limiter, &loud, 0));
    assert_true(limiter_take(limiter, &quiet, 0));
    limiter_free(limiter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_array_keeps_its_items_as_it_doubles),
        cmocka_unit_test(a_table_holds_what_was_put_in_and_not_taken_out),
        cmocka_unit_test(timers_come_out_earliest_first),
        cmocka_unit_test(a_full_queue_refuses_and_keeps_its_order),
        cmocka_unit_test(a_bucket_gives_its_burst_and_then_its_rate),
        cmocka_unit_test(a_full_limiter_forgets_the_quietest_source),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
