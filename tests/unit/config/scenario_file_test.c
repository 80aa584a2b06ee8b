#include "config/scenario_file.h"

#include "support/config_files.h"
#include "support/test.h"

#define TWO_STEPS                                                                                  \
    "[[step]]\nat = '500ms'\nnetem_up = 'loss=1%'\nnetem = 'delay=9ms'\n"                          \
    "[[step]]\nat = 2.5\nnetem_down = 'off'\nrebind = true\n"

static struct scenario *load(const char *text, struct error *err)
{
    config_file_write("s.toml", text);
    return scenario_load("s.toml", err);
}

static void a_step_changes_only_what_it_names(void **state)
{
    struct error err;
    struct scenario *scenario = load(TWO_STEPS, &err);
    const struct scenario_step *steps = scenario->steps;

    assert_int_equal(scenario->count, 2);
    assert_int_equal(steps[0].at_ns, 500 * NS_PER_MS);
    assert_contains(link_spec_text(steps[0].link.netem[UP]), "loss=1%");
    assert_contains(link_spec_text(steps[0].link.netem[DOWN]), "delay=9ms");
    assert_false(steps[0].rebind);
    assert_true(steps[1].link.changes[DOWN] && !steps[1].link.changes[UP]);
    assert_null(steps[1].link.netem[DOWN]);
    assert_true(steps[1].rebind);
    scenario_unref(scenario);
}

static void repeat_is_a_duration_or_the_last_steps_time(void **state)
{
    static const struct {
        const char *text;
        uint64_t round_ms;
    } cases[] = {
        { TWO_STEPS, 0 },
        { "repeat = false\n" TWO_STEPS, 0 },
        { "repeat = true\n" TWO_STEPS, 2500 },
        { "repeat = 30\n" TWO_STEPS, 30000 },
        { "repeat = '1m'\n" TWO_STEPS, 60000 },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        struct scenario *scenario = load(cases[i].text, &err);

        assert_int_equal(scenario->repeat_ns, cases[i].round_ms * NS_PER_MS);
        scenario_unref(scenario);
    }
}

static void faults_have_their_place(void **state)
{
    static const char *const cases[][2] = {
        { "", "s.toml:1:1: there is no [[step]]" },
        { "[[steps]]", "s.toml:1:3: unknown key \"steps\" (did you mean \"step\"?)" },
        { "[[step]]\nnetem = 'off'", "s.toml:1:1: \"at\" is missing" },
        { "[[step]]\nat = 0\nnetem = 'dely=1'", "s.toml:3:9: netem: " },
        { TWO_STEPS "[[step]]\nat = 1", "s.toml:10:6: at: 1s is before the step above, at 2.5s" },
        { TWO_STEPS "repeat = true", "s.toml:9:10: repeat: this is not a step's own" },
        { "repeat = 2\n" TWO_STEPS, "s.toml:1:10: repeat: a round of 2s is too short (use 2.5s" },
        { "repeat = true\n[[step]]\nat = 0", "s.toml:1:10: repeat: a round of 0s is too short" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;

        assert_null(load(cases[i][0], &err));
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_changes_only_what_it_names),
        cmocka_unit_test(repeat_is_a_duration_or_the_last_steps_time),
        cmocka_unit_test(faults_have_their_place),
    };

    return cmocka_run_group_tests(tests, config_files_enter, config_files_leave);
}
