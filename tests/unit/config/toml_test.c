#include "options/toml/parse.h"

#include "base/writer.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static struct toml_value *parse(const char *text)
{
    struct error err;
    struct toml_value *root = toml_parse("t", text, strlen(text), &err);

    if (!root)
        fail_msg("%s", err.text);
    return root;
}

static void assert_refused(const char *text, const char *message)
{
    struct error err;

    if (toml_parse("t", text, strlen(text), &err))
        fail_msg("accepted: %.200s", text);
    assert_contains(err.text, message);
}

static void strings_come_in_four_kinds(void **state)
{
    static const char *const cases[][2] = {
        { "a = \"tab\\t\\\"\\u00e9\\U0001F600\"", "tab\t\"\xc3\xa9\xf0\x9f\x98\x80" },
        { "a = 'C:\\new'", "C:\\new" },
        { "a = \"\"\"\none\ntwo \\  \n\n   three\"\"\"", "one\ntwo three" },
        { "a = '''\nit's \\n'''''", "it's \\n''" },
        { "a = \"\"\"\r\none\r\ntwo\"\"\"", "one\ntwo" },
        { "a = \"\" # empty", "" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct toml_value *root = parse(cases[i][0]);

        assert_string_equal(toml_get(root, "a")->text, cases[i][1]);
        toml_free(root);
    }
}

static void scalars_keep_their_type_and_value(void **state)
{
    struct toml_value *root = parse("a = -9_223_372_036_854_775_808\nb = 0xdead_BEEF\nc = 0o17\n"
                                    "d = 0b101\ne = 1_2.5e-1\nf = -inf\ng = true\n"
                                    "h = 2024-02-29 23:59:60.5+01:00\ni = 2024-02-29T00:00:00\n"
                                    "j = 2024-02-29 # a day\nk = 07:30:00");

    assert_true(toml_get(root, "a")->integer == INT64_MIN);
    assert_int_equal(toml_get(root, "b")->integer, 0xdeadbeef);
    assert_int_equal(toml_get(root, "c")->integer, 15);
    assert_int_equal(toml_get(root, "d")->integer, 5);
    assert_true(toml_get(root, "e")->real == 1.25);
    assert_true(toml_get(root, "f")->real == -INFINITY);
    assert_true(toml_get(root, "g")->boolean);
    assert_int_equal(toml_get(root, "h")->type, TOML_DATE_TIME);
    assert_int_equal(toml_get(root, "i")->type, TOML_LOCAL_DATE_TIME);
    assert_int_equal(toml_get(root, "j")->type, TOML_LOCAL_DATE);
    assert_string_equal(toml_get(root, "j")->text, "2024-02-29");
    assert_int_equal(toml_get(root, "k")->type, TOML_LOCAL_TIME);
    toml_free(root);
}

static void headers_go_into_the_latest_table_of_an_array(void **state)
{
    struct toml_value *root =
        parse("[[r]]\nn = 1\n[[r]]\nn = 2\n[r.p]\n\"a.b\" . c = [[], {x=3},]");
    const struct toml_value *array = toml_get(root, "r");
    const struct toml_value *inner = toml_get(toml_get(toml_get(array->last, "p"), "a.b"), "c");

    assert_int_equal(array->count, 2);
    assert_null(toml_get(array->first, "p"));
    assert_int_equal(inner->count, 2);
    assert_int_equal(toml_get(inner->last, "x")->integer, 3);
    toml_free(root);
}

static void places_count_characters_after_any_byte_order_mark(void **state)
{
    struct toml_value *root = parse("\xef\xbb\xbf"
                                    "a = 1\r\n\r\n  b = ['\xc3\xa9', 22]\r\n");
    const struct toml_value *b = toml_get(root, "b");

    assert_int_equal(toml_get(root, "a")->key_place.column, 1);
    assert_int_equal(b->key_place.line, 3);
    assert_int_equal(b->key_place.column, 3);
    assert_int_equal(b->place.column, 7);
    assert_int_equal(b->last->place.column, 13);
    toml_free(root);
}

static void faults_are_named_where_they_begin(void **state)
{
    static const char *const cases[][2] = {
        { "a = 1\na = 2", "t:2:1: \"a\" is already defined, on line 1" },
        { "[a]\n[a]", "t:2:2: \"a\" is already defined" },
        { "a = {}\n[a.b]", "t:2:2: \"a\" is already defined" },
        { "a = []\n[[a]]", "t:2:3: \"a\" is already defined" },
        { "a.b = 1\n[a]", "t:2:2: \"a\" is already defined" },
        { "[a.b]\n[a]\nb.c = 1", "t:3:1: \"b\" is already defined" },
        { "a = \"open\nb = 1", "t:1:5: this string is not closed" },
        { "a = \"C:\\games\"", "t:1:8: unknown escape" },
        { "a = \"\\ud800\"", "t:1:6: U+D800 is not a Unicode character" },
        { "a = 127.0.0.1:8303", "t:1:5: this is not a number, true or false (text needs" },
        { "a = 012", "t:1:5: this is not a number" },
        { "a = 1__0", "t:1:5: this is not a number" },
        { "a = 9223372036854775808", "t:1:5: this number does not fit" },
        { "a = 2023-02-29", "t:1:5: this is not a date" },
        { "a = 1 2", "t:1:7: expected the end of the line, found '2'" },
        { "a: 1", "t:1:2: expected '=' after the key, found ':'" },
        { "a =", "t:1:4: expected a value, found the end of the file" },
        { "a = \xe2\x80\x9cx\xe2\x80\x9d", "t:1:5: expected a value, found U+201C" },
        { "a = [1 2]", "t:1:8: expected ',' or ']'" },
        { "a = { b = 1,\n c = 2 }", "t:1:13: expected a key, found the end of the line" },
        { "[[a]\n", "t:1:4: expected ']]'" },
        { "a = 1\n# caf\xe9", "t:2:6: byte 0xe9 is not UTF-8" },
        { "a = 1\rb = 2", "t:1:6: a carriage return stands alone" },
        { "# \x1b", "t:1:3: control character U+001B" },
        { "\xff\xfe"
          "a",
          "t:1:1: the file is UTF-16" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static char *repeated(const char *head, const char *part, size_t count, const char *tail)
{
    size_t size = strlen(head) + strlen(part) * count + strlen(tail) + 1;
    struct writer w = writer_of(malloc(size), size);

    writer_text(&w, head);
    for (size_t i = 0; i < count; i++)
        writer_text(&w, part);
    writer_text(&w, tail);
    return (char *)writer_finish(&w);
}

static void every_way_to_nest_has_the_one_limit(void **state)
{
    static const char *const ways[][3] = {
        { "a = ", "[", "" }, { "a = ", "{a=", "" }, { "", "a.", "a = 1" }, { "[", "a.", "a]" }
    };
    char *deepest = repeated("", "a.", TOML_MAX_DEPTH - 1, "a = 1");

    toml_free(parse(deepest));
    free(deepest);
    for (size_t i = 0; i < ARRAY_LEN(ways); i++) {
        char *text = repeated(ways[i][0], ways[i][1], 100000, ways[i][2]);

        assert_refused(text, "nested deeper than the limit of 32");
        free(text);
    }
}

static void size_has_a_limit(void **state)
{
    char *text = repeated("", "#", TOML_MAX_BYTES + 1, "");

    assert_refused(text, "larger than the limit of 1048576 bytes");
    toml_free(parse(&text[1]));
    free(text);
}

static void a_file_full_of_keys_is_read(void **state)
{
    enum { KEYS = 90000 };
    struct writer w = writer_of(malloc(TOML_MAX_BYTES), TOML_MAX_BYTES);
    struct toml_value *root;

    for (unsigned i = 0; i < KEYS; i++)
        writer_printf(&w, "k%u=%u\n", i, i % 10);
    root = parse(writer_finish(&w));
    assert_int_equal(root->count, KEYS);
    assert_int_equal(toml_get(root, "k54327")->integer, 7);
    toml_free(root);
    free(w.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_come_in_four_kinds),
        cmocka_unit_test(scalars_keep_their_type_and_value),
        cmocka_unit_test(headers_go_into_the_latest_table_of_an_array),
        cmocka_unit_test(places_count_characters_after_any_byte_order_mark),
        cmocka_unit_test(faults_are_named_where_they_begin),
        cmocka_unit_test(every_way_to_nest_has_the_one_limit),
        cmocka_unit_test(size_has_a_limit),
        cmocka_unit_test(a_file_full_of_keys_is_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
