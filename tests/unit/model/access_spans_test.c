#include "support/test.h"

#include "base/random.h"
#include "base/range_set.h"
#include "model/access_spans.h"

#include <string.h>

enum { NEAR = 24, FOUND_MAX = 8 * NEAR };

struct found {
    size_t count;
    struct span spans[FOUND_MAX];
};

static void keep(void *arg, const struct span *span)
{
    struct found *found = arg;

    assert_true(found->count < FOUND_MAX);
    found->spans[found->count++] = *span;
}

/* In order: the lowest NEAR addresses of a family, and then its highest. */
static struct ip ip_at(bool v4, size_t number)
{
    struct ip ip = v4 ? ip_from_v4(0) : (struct ip){ 0 };
    size_t start = v4 ? IPV4_PREFIX_BITS / 8 : 0;

    memset(ip.bytes + start, number < NEAR ? 0 : 0xff, sizeof ip.bytes - start);
    ip.bytes[sizeof ip.bytes - 1] = (uint8_t)(number < NEAR ? number : 256 - 2 * NEAR + number);
    return ip;
}

static struct range_set *draw_set(uint64_t *random)
{
    struct range_set *set = range_set_new();

    for (uint64_t left = random_next(random) % 8; left > 0; left--) {
        bool v4 = random_next(random) % 2;
        size_t first = random_next(random) % ((size_t)2 * NEAR);
        size_t last = first + random_next(random) % 8;
        struct span span = { ip_at(v4, first), ip_at(v4, MIN(last, 2 * NEAR - 1)) };

        assert_true(range_set_add(set, &span));
    }
    assert_true(range_set_seal(set));
    return set;
}

static void assert_same_verdicts(const struct access_policy *access)
{
    struct found found = { 0 };

    access_each_refused(access, keep, &found);
    for (size_t number = 0; number < (size_t)4 * NEAR; number++) {
        struct ip ip = ip_at(number % 2, number / 2);
        size_t holders = 0;

        for (size_t i = 0; i < found.count; i++)
            holders += span_contains(&found.spans[i], &ip);
        assert_int_equal(holders, !access_allows(access, &ip));
    }
    for (size_t i = 1; i < found.count; i++)
        assert_true(
            ip_is_v4(&found.spans[i - 1].first) == ip_is_v4(&found.spans[i].first)
                ? memcmp(&found.spans[i - 1].last, &found.spans[i].first, sizeof(struct ip)) < 0
                : ip_is_v4(&found.spans[i - 1].first));
}

static void the_spans_hold_whom_the_lists_refuse(void **state)
{
    uint64_t random = 1;

    for (int round = 0; round < 500; round++) {
        struct access_policy access = { 0 };
        struct inline_list written[ACCESS_KINDS];
        struct file_list files[ACCESS_KINDS];

        for (size_t kind = 0; kind < ACCESS_KINDS; kind++) {
            written[kind].set = draw_set(&random);
            files[kind].files[0].set = draw_set(&random);
            files[kind].count = 1;
            access.lists[kind].written = random_next(&random) % 2 ? &written[kind] : NULL;
            access.lists[kind].files = random_next(&random) % 2 ? &files[kind] : NULL;
        }
        assert_same_verdicts(&access);
        for (size_t kind = 0; kind < ACCESS_KINDS; kind++) {
            range_set_unref(written[kind].set);
            range_set_unref(files[kind].files[0].set);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_spans_hold_whom_the_lists_refuse),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
