#include "support/test.h"

#include "base/file.h"

#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

enum { TEST_DATA_MAX_BYTES = 16 << 20 };

void test_assert_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" does not contain \"%s\"\n", text ? text : "(null)", part);
    _fail(file, line);
}

char *test_data_read(const char *name, size_t *len)
{
    char path[PATH_MAX];
    struct error err;
    char *text;

    snprintf(path, sizeof path, "%s/%s", TEST_DATA_DIR, name);
    text = file_read(path, TEST_DATA_MAX_BYTES, len, &err);
    if (!text)
        fail_msg("%s", err.text);
    return text;
}

size_t test_unhex(const char *hex, uint8_t *out, size_t size)
{
    const char *end;
    size_t len = 0;

    assert_int_equal(sodium_hex2bin(out, size, hex, strlen(hex), NULL, &len, &end), 0);
    return len;
}
