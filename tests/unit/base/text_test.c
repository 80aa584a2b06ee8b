#include "support/test.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/parse.h"
#include "base/text.h"

#include <string.h>

static void every_character_survives_encoding(void **state)
{
    for (uint32_t code = 0; code <= 0x10ffff; code += code < 0x11000 ? 1 : 257) {
        bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
        char bytes[4];
        size_t len = utf8_write(code, bytes);
        uint32_t back;

        assert_int_equal(utf8_decode(bytes, len, &back), is_surrogate ? 0 : len);
        assert_true(is_surrogate || back == code);
    }
}

static void overlong_and_cut_forms_are_not_utf8(void **state)
{
    static const char *const texts[] = { "\xc0\x80", "\xe0\x9f\xbf", "\xf4\x90\x80\x80",
                                         "\xe2\x82", "\x80",         "\xff" };

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_false(utf8_valid(texts[i], strlen(texts[i])));
}

static void a_copy_is_cut_between_characters(void **state)
{
    char out[5];

    assert_false(text_copy(out, sizeof out, "ab\xe2\x82\xac"));
    assert_string_equal(out, "ab");
    assert_true(text_copy(out, sizeof out, "a\xe2\x82\xac"));
}

static void quoted_text_cannot_act_on_a_terminal(void **state)
{
    static const char text[] = "a\"\\\n\x1b[2J\xc2\x9b\xe2\x80\xae\xff\xc3\xa9";
    char out[128];
    struct writer w = writer_of(out, sizeof out);

    text_quote(&w, text, strlen(text));
    assert_string_equal(writer_finish(&w), "\"a\\\"\\\\\\n\\x1b[2J\\u009b\\u202e\\xff\xc3\xa9\"");
}

static void both_ways_to_json_agree_on_any_bytes(void **state)
{
    static const char text[] = "a\"\\\n\x01\x7f\xe2\x80\xa8\xff\xf0\x9f\x98\x80";
    char out[128];
    struct writer w = writer_of(out, sizeof out);
    json_t *direct = json_text(text);
    json_t *parsed;

    text_quote_json(&w, text, strlen(text));
    parsed = json_loads(writer_finish(&w), JSON_DECODE_ANY, NULL);
    assert_true(json_equal(parsed, direct));
    assert_contains(json_string_value(direct), "\xef\xbf\xbd\xf0\x9f\x98\x80");
    json_decref(parsed);
    json_decref(direct);
}

static void json_writer_places_commas_whatever_a_text_ends_in(void **state)
{
    char text[256];
    struct writer w = writer_of(text, sizeof text);

    json_write_begin(&w);
    json_write_text(&w, "a", "{");
    json_write_object(&w, "b");
    json_write_end(&w);
    json_write_array(&w, "c");
    json_write_int(&w, NULL, INT64_MIN);
    json_write_count(&w, NULL, UINT64_MAX);
    json_write_text(&w, NULL, NULL);
    json_write_object(&w, NULL);
    json_write_flag(&w, "d", false);
    json_write_end(&w);
    json_write_array_end(&w);
    json_write_fixed(&w, "e", 1005, 3);
    json_write_end(&w);
    assert_string_equal(writer_finish(&w), "{\"a\":\"{\",\"b\":{},\"c\":[-9223372036854775808,"
                                           "18446744073709551615,null,{\"d\":false}],\"e\":1.005}");
}

static void durations_take_units_fractions_and_any_case(void **state)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = { { "50", 50 * NS_PER_MS },
                  { " 1.5 S ", 1500 * NS_PER_MS },
                  { "2500us", 2500 * NS_PER_US },
                  { "0.1ms", 100 * NS_PER_US },
                  { "10m", 600 * NS_PER_S } };
    struct error err;
    uint64_t ns;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_true(parse_duration(cases[i].text, NS_PER_MS, &ns, &err));
        assert_int_equal(ns, cases[i].ns);
    }
}

static void what_only_c_takes_for_a_number_is_refused(void **state)
{
    static const char *const texts[] = {
        "", ".", "-1", "1e3", "0x10", "inf", "1,5", "9999999999d"
    };
    struct error err;
    uint64_t value;

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_false(parse_duration(texts[i], NS_PER_MS, &value, &err));
    assert_true(parse_number("18446744073709551615", 0, UINT64_MAX, &value, &err));
    assert_false(parse_number("18446744073709551616", 0, UINT64_MAX, &value, &err));
}

static void only_a_close_name_is_suggested(void **state)
{
    struct nearest close = { .typed = "Tiemout" };
    struct nearest far = { .typed = "xyzzy" };

    nearest_offer(&close, "listen");
    nearest_offer(&close, "timeout");
    nearest_offer(&far, "timeout");
    assert_string_equal(close.best, "timeout");
    assert_null(far.best);
}

static void time_left_is_never_understated(void **state)
{
    assert_string_equal(time_left_text(1).text, "1 second");
    assert_string_equal(time_left_text(599001).text, "10 minutes");
    assert_string_equal(time_left_text(7260000).text, "2 hours 1 minute");
    assert_string_equal(time_left_text(INT64_C(3) * 86400000 + 1).text, "4 days");
    assert_string_equal(time_text(86400001).text, "1970-01-02T00:00:00.001Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_character_survives_encoding),
        cmocka_unit_test(overlong_and_cut_forms_are_not_utf8),
        cmocka_unit_test(a_copy_is_cut_between_characters),
        cmocka_unit_test(quoted_text_cannot_act_on_a_terminal),
        cmocka_unit_test(both_ways_to_json_agree_on_any_bytes),
        cmocka_unit_test(json_writer_places_commas_whatever_a_text_ends_in),
        cmocka_unit_test(durations_take_units_fractions_and_any_case),
        cmocka_unit_test(what_only_c_takes_for_a_number_is_refused),
        cmocka_unit_test(only_a_close_name_is_suggested),
        cmocka_unit_test(time_left_is_never_understated),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
