#include "offload/kernel/gate.h"
#include "support/test.h"

#include <string.h>

static const struct fast_path first = { { 1, UINT64_MAX, 1ULL << 32, 0 }, FAST_FIRST_GAME };
static const struct fast_path second = { { UINT64_MAX, 2, 3ULL << 32, 4 }, FAST_FIRST_GAME };

static void words_arrive_whole_until_it_closes(void **state)
{
    struct gate gate = { 0 };
    __u64 words[FAST_WORDS];

    assert_int_equal((__u32)gate.classifier, FAST_NONE);
    gate_open(&gate, &first);
    assert_int_equal((__u32)gate.classifier, FAST_FIRST_GAME);
    assert_true(gate_read(&gate, gate.classifier, words));
    assert_memory_equal(words, first.words, sizeof words);
    gate_close(&gate);
    assert_int_equal((__u32)gate.classifier, FAST_NONE);
}

/* Without a barrier, a reader may see any of the cells as old and the rest as new. */
static void no_mixture_of_two_declarations_is_read(void **state)
{
    enum { CELLS = sizeof(struct gate) / sizeof(__u64), ALL_NEW = (1 << CELLS) - 1 };
    struct gate old = { 0 };
    struct gate new;

    gate_open(&old, &first);
    new = old;
    gate_close(&new);
    gate_open(&new, &second);
    for (unsigned mixture = 0; mixture <= ALL_NEW; mixture++) {
        struct gate seen = old;
        __u64 words[FAST_WORDS];

        for (size_t at = 0; at < sizeof seen; at += sizeof(__u64))
            if (mixture >> at / sizeof(__u64) & 1)
                memcpy((char *)&seen + at, (const char *)&new + at, sizeof(__u64));
        assert_int_equal(gate_read(&seen, seen.classifier, words),
                         mixture == 0 || mixture == ALL_NEW);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_arrive_whole_until_it_closes),
        cmocka_unit_test(no_mixture_of_two_declarations_is_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
