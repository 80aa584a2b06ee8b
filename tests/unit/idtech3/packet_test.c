#include "games/idtech3/connect.h"
#include "games/idtech3/infostring.h"
#include "games/idtech3/settings.h"
#include "support/idtech3.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct reader text_reader(const char *text)
{
    return reader_of(text, strlen(text));
}

static void filter_cases_get_their_verdicts(void **state)
{
    size_t len;
    char *table = test_data_read("idtech3/connectionless_cases.tsv", &len);
    size_t rows = 0;

    strtok(table, "\n");
    for (char *row; (row = strtok(NULL, "\n")); rows++) {
        struct route_spec *spec = q3_spec();
        struct fake_host *host;
        uint8_t data[2048];
        size_t size = test_unhex(row, data, sizeof data);

        idtech3_settings_of(spec)->query_cache = false;
        host = q3_start(spec, 1);
        fake_deliver(host, "192.0.2.1:1", UP, data, size);
        if (fake_drain(host, FAKE_UP) != (strstr(row, "\tpass\t") != NULL))
            fail_msg("%s", row);
        fake_host_free(host);
    }
    assert_int_equal(rows, 58);
    free(table);
}

static void rcon_and_punkbuster_follow_the_spec(void **state)
{
    struct route_spec *spec = q3_spec();
    struct cidr *range = malloc(sizeof *range);
    struct fake_host *host;
    struct error err;

    assert_true(cidr_parse("192.0.2.0/24", range, &err));
    idtech3_settings_of(spec)->rcon_from = (struct cidr_list){ range, 1 };
    idtech3_settings_of(spec)->punkbuster = false;
    host = q3_start(spec, 1);
    assert_int_equal(q3_say(host, "192.0.2.9:1", UP, "rcon pw status"), DROP_NONE);
    assert_int_equal(q3_say(host, "192.0.2.9:1", UP, "ipAuthorize"), DROP_FILTERED);
    assert_int_equal(q3_join(host, "192.0.3.9:1", 1), DROP_NONE);
    assert_int_equal(q3_say(host, "192.0.3.9:1", UP, "rcon pw status"), DROP_FILTERED);
    assert_int_equal(q3_say(host, "192.0.3.9:1", UP, "PB_Sxyz"), DROP_FILTERED);
    fake_host_free(host);
}

static void real_connect_decodes(void **state)
{
    size_t len;
    char *table = test_data_read("idtech3/connect_vector.tsv", &len);
    char *row = strchr(table, '\n') + 1;
    char *expected = strtok(strchr(row, '\t') + 1, "\n");
    uint8_t data[512];
    size_t size = test_unhex(row, data, sizeof data);
    char text[1024];
    struct writer w = writer_of(text, sizeof text);
    uint16_t qport;

    connect_decode(reader_of(data + 12, size - 12), &w);
    assert_string_equal(writer_finish(&w), expected);
    assert_true(connect_qport(data, size, &qport));
    assert_int_equal(qport, 4660);
    free(table);
}

static bool qport_of(const char *line, uint16_t *qport)
{
    char data[2048];

    snprintf(data, sizeof data, OOB_MARKER "Connect%s", line);
    return connect_qport((const uint8_t *)data, strlen(data), qport);
}

static void disguised_qport_is_read_or_refused(void **state)
{
    static const char *const refused[] = {
        " \"\\qport\\+7\"",         " \"\\qport\\ 7\"", " \"\\qport\\7x\"",
        " \"\\qport\\4294967303\"", " \\qport\\7",      " /* \"\\qport\\1\" */ \"\\qport\\7\"",
        " \"\\a\\\"\\qport\\7\"",   " \"\\qport\\7",
    };
    char cut[1100];
    uint16_t qport;

    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(qport_of(refused[i], &qport));
    /* The server would cut this line inside the number. */
    snprintf(cut, sizeof cut, " \"\\a\\%01002d\\qport\\4660\"", 0);
    assert_false(qport_of(cut, &qport));
    assert_true(qport_of(" \"\\name\\qport\\QPort\\007\\qport\\8\"", &qport));
    assert_int_equal(qport, 7);
    assert_true(qport_of(" \"\\name\\a\"", &qport));
    assert_int_equal(qport, 0);
}

static void challenge_is_the_first_argument_if_it_is_safe(void **state)
{
    char longest[CHALLENGE_MAX + 3];
    struct challenge challenge;

    assert_true(oob_challenge(text_reader(" \t a$#!( b"), &challenge));
    assert_string_equal(challenge.text, "a$#!(");
    assert_true(oob_challenge(text_reader("\nnext"), &challenge));
    assert_string_equal(challenge.text, "");
    assert_true(oob_challenge(text_reader(" x;rcon"), &challenge));
    assert_string_equal(challenge.text, "");
    for (const char *bad = "\\\"%/\x7f\x80"; *bad; bad++)
        assert_false(oob_challenge(reader_of((char[]){ ' ', 'a', *bad }, 3), &challenge));
    snprintf(longest, sizeof longest, " %0*d", CHALLENGE_MAX + 1, 0);
    assert_false(oob_challenge(text_reader(longest), &challenge));
    assert_true(oob_challenge(reader_of(longest, CHALLENGE_MAX + 1), &challenge));
}

static void players_and_values_cannot_pose_as_keys(void **state)
{
    static const char status[] = OOB_MARKER "statusResponse\n\\name\\proof\\x\\y\n"
                                            "0 0 \"\\proof\\abc\"\n";
    struct query_answer answer;
    struct reader value;

    assert_true(query_answer_parse((const uint8_t *)status, strlen(status), &answer));
    assert_false(info_find(answer.info, "proof", &value));
    assert_true(info_find(answer.info, "X", &value));
    assert_true(info_value_is(value, "y"));
    assert_false(info_value_is(value, ""));
}

static void summary_holds_no_text_from_the_datagram(void **state)
{
    static const struct {
        enum direction direction;
        const char *data;
        const char *name;
    } cases[] = {
        { UP, OOB_MARKER "RCON secret", "rcon" },  { UP, OOB_MARKER "rconsecret", "unknown" },
        { DOWN, OOB_MARKER "print\nhi", "print" }, { UP, "\x01\x01\x01\x81qp", "fragment" },
        { UP, "\x01\x01\x01\x01q", "short" },      { DOWN, "\x01\x01\x01\x01", "sequenced" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *name = idtech3_name_of(cases[i].direction, (const uint8_t *)cases[i].data,
                                           strlen(cases[i].data));

        assert_string_equal(name, cases[i].name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filter_cases_get_their_verdicts),
        cmocka_unit_test(rcon_and_punkbuster_follow_the_spec),
        cmocka_unit_test(real_connect_decodes),
        cmocka_unit_test(disguised_qport_is_read_or_refused),
        cmocka_unit_test(challenge_is_the_first_argument_if_it_is_safe),
        cmocka_unit_test(players_and_values_cannot_pose_as_keys),
        cmocka_unit_test(summary_holds_no_text_from_the_datagram),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
