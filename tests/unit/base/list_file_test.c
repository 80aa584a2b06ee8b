#include "base/list_file.h"

#include "base/writer.h"
#include "support/test.h"

#include <string.h>

static bool note(void *w, char *entry, struct error *err)
{
    writer_printf(w, "<%s>", entry);
    return strcmp(entry, "bad") != 0 || error_set(err, "no good");
}

/* Each entry in angle brackets, or else the error. */
static void reads_as(const char *text, size_t len, const char *expected)
{
    static const struct list_format format = { "#;", note };
    char entries[2 * LIST_ENTRY_MAX_BYTES];
    struct writer w = writer_of(entries, sizeof entries);
    struct error err;
    bool ok = list_file_parse("list", text, len, &format, &w, &err);

    assert_string_equal(ok ? writer_finish(&w) : err.text, expected);
}

#define READS_AS(text, expected) reads_as(text, sizeof(text) - 1, expected)

static void only_entries_are_handed_on(void **state)
{
    (void)state;
    READS_AS("", "");
    READS_AS("\xef\xbb\xbf# title\r\n\r\n a b\t; why\r\nc#d\re\n\xef\xbb\xbfg", "<a b><c><e><g>");
}

static void a_bad_line_is_named_by_its_number(void **state)
{
    (void)state;
    READS_AS("a\r\n\r\n# c\rbad\nb\n", "list:4: no good");
    READS_AS("\xff\xfe#\0", "list:1: the line holds a NUL, as UTF-16 and compressed files do (save "
                            "the list as plain UTF-8)");
}

static void only_a_comment_may_be_long(void **state)
{
    char text[LIST_ENTRY_MAX_BYTES + 1];

    (void)state;
    memset(text, 'a', sizeof text);
    reads_as(text, sizeof text, "list:1: the line is longer than the limit of 1024 bytes");
    text[1] = '#';
    reads_as(text, sizeof text, "<a>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_entries_are_handed_on),
        cmocka_unit_test(a_bad_line_is_named_by_its_number),
        cmocka_unit_test(only_a_comment_may_be_long),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
