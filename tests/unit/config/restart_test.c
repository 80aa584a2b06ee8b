#include "config/options.h"
#include "support/test.h"

#include <string.h>

/* The one key that needs a restart once the value is set, or NULL. */
static const char *key_for(const char *key, const char *text)
{
    struct config *running = config_new(MODE_ET);
    struct config *next = config_new(MODE_ET);
    const struct option_row *option = option_find(key);
    struct error err;
    const struct source flags = { SOURCE_FLAGS, NULL, &(struct fault){ &err } };
    const char *found = NULL;

    assert_true(
        option_set(&(struct route_builder){ next, next->defaults, &flags }, option->type,
                   option_field(option, next, NULL),
                   &(struct toml_value){ TOML_STRING, .text = (char *)text, .len = strlen(text) }));
    for (size_t i = 0; option_at(i); i++) {
        if (option_needs_restart(option_at(i), running, next)) {
            assert_null(found);
            found = option_at(i)->key;
        }
    }
    config_free(running);
    config_free(next);
    return found;
}

static void a_change_names_its_own_key_and_no_other(void **state)
{
    static const char *const changes[][2] = {
        { "control", "127.0.0.1:8960" }, { "control", "[::]:0" },  { "admin", "[::]:0" },
        { "nats", "nats://bus:4222" },   { "state_dir", "other" }, { "log_format", "json" },
    };

    for (size_t i = 0; i < ARRAY_LEN(changes); i++)
        assert_string_equal(key_for(changes[i][0], changes[i][1]), changes[i][0]);
}

static void what_is_unchanged_or_applies_at_once_names_none(void **state)
{
    assert_null(key_for("state_dir", "/var/lib/etrelay"));
    assert_null(key_for("ports", "28000-28009"));
    assert_null(key_for("log_level", "debug"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_names_its_own_key_and_no_other),
        cmocka_unit_test(what_is_unchanged_or_applies_at_once_names_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
