/* Keeps the manual and the examples in step with the option table. */
#include "config/options.h"

#include "base/file.h"
#include "base/writer.h"
#include "config/scenario_file.h"
#include "options/toml/parse.h"
#include "support/config_files.h"
#include "support/test.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *read_text(const char *path)
{
    struct error err;
    size_t len;
    char *text = file_read(path, TOML_MAX_BYTES, &len, &err);

    if (!text)
        fail_msg("%s", err.text);
    return text;
}

/* The row of docs/reference/flags.md as far as its default: "| `-t, --timeout SECONDS` | 60". */
static void write_row_start(struct writer *w, const struct option_row *option, const json_t *value)
{
    writer_text(w, "\n| `");
    if (option->letter)
        writer_printf(w, "-%c, ", option->letter);
    writer_printf(w, "--%s%s%s` |", flag_name_of(option->key).text, option->value_name ? " " : "",
                  option->value_name ? option->value_name : "");
    if (json_string_length(value) > 0)
        writer_printf(w, " `%s` |", json_string_value(value));
    else if (json_integer_value(value) > 0)
        writer_printf(w, " %" JSON_INTEGER_FORMAT " |", json_integer_value(value));
}

static void every_flag_has_a_row_with_its_default_and_no_other_has(void **state)
{
    char *page = read_text(SOURCE_DIR "/docs/reference/flags.md");
    struct config *fresh = config_new(MODE_RELAY);
    size_t flags = 0;
    size_t rows = 0;

    for (size_t i = 0; option_at(i); i++) {
        json_t *value = option_show(option_at(i), fresh, fresh->defaults);
        char start[128];
        struct writer w = writer_of(start, sizeof start);

        write_row_start(&w, option_at(i), value);
        json_decref(value);
        if (option_at(i)->modes && !strstr(page, writer_finish(&w)))
            fail_msg("docs/reference/flags.md has no row that starts%s", start);
        flags += option_at(i)->modes != 0;
    }
    for (const char *row = page; (row = strstr(row, "\n| `-")); row++)
        rows++;
    assert_int_equal(rows, flags);
    config_free(fresh);
    free(page);
}

static void the_config_page_names_what_a_route_cannot_set_and_what_only_a_file_can(void **state)
{
    char *page = read_text(SOURCE_DIR "/docs/reference/config.md");

    for (size_t i = 0; option_at(i); i++) {
        char key[CONFIG_FIELD_SIZE + 4];

        snprintf(key, sizeof key, option_at(i)->scope == SCOPE_SECTION ? "[[%s]]" : "`%s`",
                 option_at(i)->key);
        if ((!option_at(i)->modes || option_at(i)->scope == SCOPE_PROCESS) && !strstr(page, key))
            fail_msg("docs/reference/config.md does not name %s", key);
    }
    free(page);
}

static void load_as_config_or_scenario(const char *text, const char *origin)
{
    struct error err;
    struct scenario *scenario = NULL;
    struct config *config = NULL;

    if (strstr(text, "[[step]]")) {
        config_file_write("scenario.toml", text);
        scenario = scenario_load("scenario.toml", &err);
    } else {
        config = config_try(MODE_CHECK, text, NULL, &err);
    }
    if (!scenario && !config)
        fail_msg("%s: %s", origin, err.text);
    scenario_unref(scenario);
    config_free(config);
}

/* Each block goes on from those before it, as the page reads. */
static void the_config_pages_blocks_load(void **state)
{
    static const char fence[] = "```toml\n";
    char *page = read_text(SOURCE_DIR "/docs/reference/config.md");
    struct writer w = writer_of(malloc(strlen(page)), strlen(page));

    for (const char *block = page; (block = strstr(block, fence));) {
        block += strlen(fence);
        writer_bytes(&w, block, (size_t)(strstr(block, "```") - block));
    }
    load_as_config_or_scenario(writer_finish(&w), "docs/reference/config.md");
    free(w.data);
    free(page);
}

static char *saved_on_windows(const char *text)
{
    size_t size = 2 * strlen(text) + 4;
    struct writer w = writer_of(malloc(size), size);

    writer_text(&w, "\xef\xbb\xbf");
    for (; *text; text++) {
        writer_text(&w, *text == '\n' ? "\r" : "");
        writer_u8(&w, (uint8_t)*text);
    }
    return (char *)writer_finish(&w);
}

static void every_example_loads_also_with_crlf_and_a_byte_order_mark(void **state)
{
    glob_t found;

    assert_int_equal(glob(SOURCE_DIR "/{examples,examples/*,packaging,packaging/*}/*.toml",
                          GLOB_BRACE, NULL, &found),
                     0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *text = read_text(found.gl_pathv[i]);
        char *windows = saved_on_windows(text);

        load_as_config_or_scenario(text, found.gl_pathv[i]);
        load_as_config_or_scenario(windows, found.gl_pathv[i]);
        free(windows);
        free(text);
    }
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_flag_has_a_row_with_its_default_and_no_other_has),
        cmocka_unit_test(the_config_page_names_what_a_route_cannot_set_and_what_only_a_file_can),
        cmocka_unit_test(the_config_pages_blocks_load),
        cmocka_unit_test(every_example_loads_also_with_crlf_and_a_byte_order_mark),
    };

    return cmocka_run_group_tests(tests, config_files_enter, config_files_leave);
}
