#include "support/test.h"

#include "base/saved.h"

#include <stdlib.h>
#include <string.h>

struct thing {
    uint8_t small;
    int64_t negative;
    bool flag;
    char name[8];
    char *note;
    struct addr addr;
    uint64_t items[3];
    size_t item_count;
    int fd;
};

static void keep_thing(struct saved *saved, struct thing *thing)
{
    SAVED_UNSIGNED(saved, 1, thing->small);
    SAVED_INT64(saved, 2, thing->negative);
    SAVED_BOOL(saved, 3, thing->flag);
    saved_text(saved, 4, thing->name, sizeof thing->name);
    saved_heap_text(saved, 5, &thing->note, 100);
    saved_addr(saved, 6, &thing->addr);
    for (size_t i = 0; i < ARRAY_LEN(thing->items) && saved_enter(saved, 7, i < thing->item_count);
         i++) {
        SAVED_UNSIGNED(saved, 1, thing->items[i]);
        thing->item_count = MAX(thing->item_count, i + 1);
        saved_leave(saved);
    }
    thing->fd = saved_descriptor(saved, 300, thing->fd);
}

static struct thing example(void)
{
    static char note[] = "a note";

    return (struct thing){
        255, INT64_MIN, true, "seven b", note, { .port = 8303 }, { UINT64_MAX, 128 }, 2, 9,
    };
}

static bool survives(struct saved *saved, int fd)
{
    return fd == 9;
}

static void what_is_saved_is_restored(void **state)
{
    struct thing before = example();
    struct thing after = { 0 };
    struct saved out;
    struct saved in;

    saved_start_saving(&out, NULL, 0);
    keep_thing(&out, &before);
    saved_start_restoring(&in, out.out.data, out.out.len);
    in.pass_descriptor = survives;
    keep_thing(&in, &after);
    assert_false(out.failed || in.failed);
    assert_string_equal(after.note, "a note");
    assert_string_equal(after.name, "seven b");
    assert_true(after.small == 255 && after.negative == INT64_MIN && after.flag && after.fd == 9);
    assert_true(addr_equal(&after.addr, &before.addr) && after.item_count == 2);
    assert_memory_equal(after.items, before.items, sizeof after.items);

    saved_start_restoring(&in, out.out.data, out.out.len);
    keep_thing(&in, &after);
    assert_int_equal(after.fd, -1);
    free(after.note);
    free(out.out.data);
}

static void the_bytes_are_those_that_later_releases_read(void **state)
{
    uint8_t buffer[32];
    struct saved out;

    saved_start_saving(&out, buffer, sizeof buffer);
    saved_unsigned(&out, 1, 300, UINT64_MAX);
    assert_true(saved_enter(&out, 2, true));
    saved_signed(&out, 1, -2, -9, 9);
    saved_leave(&out);
    assert_int_equal(out.out.len, 10);
    assert_memory_equal(buffer, "\2\xac\2\5\2\0\0\0\2\3", 10);
}

static void unknown_fields_are_skipped_and_missing_ones_keep_their_value(void **state)
{
    struct saved in;

    saved_start_restoring(&in, "\2\1\5\2\0\0\0\2\3\x08\7", 11);
    assert_int_equal(saved_unsigned(&in, 3, 42, 99), 42);
    assert_int_equal(saved_unsigned(&in, 4, 42, 99), 7);
    assert_false(saved_enter(&in, 5, true) || in.failed);
}

static void a_fault_names_its_field(void **state)
{
    static const struct {
        const char *bytes;
        size_t len;
        const char *error;
    } cases[] = {
        { "\2\x80\2", 3, "field 1 is out of range" },
        { "\2\x80", 2, "field 1 is cut short" },
        { "\3\0\0\0\0", 5, "field 1 is of another kind" },
        { "\x09\x08\0\0\0"
          "eight by",
          13, "field 4 is too long" },
        { "\x09\1\0\0\0\0", 6, "field 4 is no text" },
        { "\x0d\6\0\0\0\3\1\0\0\0x", 11, "field 6.1 is too short" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct saved in;

        saved_start_restoring(&in, cases[i].bytes, cases[i].len);
        keep_thing(&in, &(struct thing){ 0 });
        assert_true(in.failed);
        assert_string_equal(in.err.text, cases[i].error);
    }
}

static void a_buffer_of_any_size_is_enough_or_a_failure(void **state)
{
    struct thing thing = example();
    struct saved whole;

    saved_start_saving(&whole, NULL, 0);
    keep_thing(&whole, &thing);
    for (size_t size = 1; size <= whole.out.len; size++) {
        uint8_t *buffer = malloc(size);
        struct saved out;

        saved_start_saving(&out, buffer, size);
        keep_thing(&out, &thing);
        assert_int_equal(out.failed, size < whole.out.len);
        free(buffer);
    }
    free(whole.out.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_saved_is_restored),
        cmocka_unit_test(the_bytes_are_those_that_later_releases_read),
        cmocka_unit_test(unknown_fields_are_skipped_and_missing_ones_keep_their_value),
        cmocka_unit_test(a_fault_names_its_field),
        cmocka_unit_test(a_buffer_of_any_size_is_enough_or_a_failure),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
