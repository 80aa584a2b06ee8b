#include "support/test.h"

#include "model/command.h"

#include <string.h>

static void every_row_has_what_its_surfaces_need(void **state)
{
    for (enum command_kind kind = 0; kind < COMMAND_KINDS; kind++) {
        const struct command_type *row = &command_types[kind];
        bool has_path = row->route_path || row->session_path;

        assert_non_null(row->name);
        assert_int_equal(row->method != NULL, has_path);
        assert_true(!row->route_path || strstr(row->route_path, "/{name}"));
        assert_true(!row->session_path || strstr(row->session_path, "/{id}"));
        /* Without wording, ctl prints the route that a PUT or DELETE answers with. */
        if (row->ctl_help && !row->done)
            assert_true(row->method && !row->session_path && strcmp(row->method, "POST") != 0);
        assert_true(has_path || !row->ctl_help);
        /* A console's command without a right would be open to every role. */
        assert_int_equal(row->right != 0, row->console[0].name != NULL);
        for (size_t i = 0; i < CONSOLE_FORMS; i++)
            assert_true(row->done ||
                        (row->console[i].target != AT_IP && row->console[i].target != AT_ID));
        if (row->done)
            assert_null(strchr(command_done_text(&(struct command){ kind }, "x", 1).text, '{'));
    }
}

static void a_result_is_worded_for_its_target(void **state)
{
    struct command move = { COMMAND_MOVE, .destination = "{who}" };
    struct command ban = { COMMAND_BAN, { .has_range = true }, .duration_ms = 5 * 60 * MS_PER_S };

    assert_string_equal(command_done_text(&move, "session 7", 1).text, "sent session 7 to {who}");
    move.target.has_range = true;
    assert_string_equal(command_done_text(&move, "::1", 2).text, "sent 2 players at ::1 to {who}");
    assert_string_equal(command_done_text(&ban, "::1", 1).text,
                        "banned ::1 for 5 minutes, 1 player affected");
}

static void only_a_port_is_cut_from_an_address(void **state)
{
    static const char *const cases[][2] = {
        { "192.0.2.1:8303", "192.0.2.1" },
        { "[2001:db8::1]:80", "2001:db8::1" },
        { "2001:db8::1:80", "2001:db8::1:80" },
        { "192.0.2.0/24", "192.0.2.0/24" },
    };
    struct span range;
    struct error err;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_true(command_parse_range(cases[i][0], &range, &err));
        assert_string_equal(span_text(&range).text, cases[i][1]);
    }
    assert_false(command_parse_range("192.0.2", &range, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_has_what_its_surfaces_need),
        cmocka_unit_test(a_result_is_worded_for_its_target),
        cmocka_unit_test(only_a_port_is_cut_from_an_address),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
