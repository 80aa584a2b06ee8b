/*
 * The cases of toml-lang/toml-test, which are not kept in this tree. Each line of the file has
 * "name", "toml_base64" and, for a valid case, "expect". TOML_CASES names another copy of it.
 */
#include "options/toml/parse.h"

#include "support/test.h"

#include <ctype.h>
#include <jansson.h>
#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_CASES SOURCE_DIR "/../shared/data/toml/toml-1.0-cases.jsonl"

/* jansson refuses a NUL in a key, so the key that is one NUL gets a stand-in of equal length. */
#define NUL_KEY "\"\\u0000\":"
#define NUL_STAND_IN "a NUL!"

enum { MOMENT_MAX = 64 };

static const char *const type_tags[] = {
    [TOML_STRING] = "string",         [TOML_INTEGER] = "integer",
    [TOML_FLOAT] = "float",           [TOML_BOOLEAN] = "bool",
    [TOML_DATE_TIME] = "datetime",    [TOML_LOCAL_DATE_TIME] = "datetime-local",
    [TOML_LOCAL_DATE] = "date-local", [TOML_LOCAL_TIME] = "time-local",
};

/* In upper case, with a T before the time, and no zeros at the end of a fraction. */
static const char *plain_moment(const char *text, char out[MOMENT_MAX])
{
    bool in_fraction = false;
    size_t len = 0;

    do {
        while (in_fraction && len > 0 && !isdigit((unsigned char)*text) && out[len - 1] == '0')
            len--;
        in_fraction = *text == '.' || (in_fraction && isdigit((unsigned char)*text));
        out[len++] = (char)(*text == ' ' ? 'T' : toupper((unsigned char)*text));
    } while (*text++ && len < MOMENT_MAX);
    return out;
}

static bool scalar_matches(const struct toml_value *value, const json_t *expected)
{
    const char *tag = json_string_value(json_object_get(expected, "type"));
    const json_t *spelling = json_object_get(expected, "value");
    const char *text = json_string_value(spelling);
    char ours[MOMENT_MAX];
    char theirs[MOMENT_MAX];

    if (!tag || !text || strcmp(tag, type_tags[value->type]) != 0)
        return false;
    switch (value->type) {
    case TOML_STRING:
        return value->len == json_string_length(spelling) &&
               memcmp(value->text, text, value->len) == 0;
    case TOML_INTEGER:
        return value->integer == strtoll(text, NULL, 10);
    case TOML_FLOAT:
        return isnan(value->real) ? isnan(strtod(text, NULL)) : value->real == strtod(text, NULL);
    case TOML_BOOLEAN:
        return strcmp(text, value->boolean ? "true" : "false") == 0;
    default:
        return strcmp(plain_moment(value->text, ours), plain_moment(text, theirs)) == 0;
    }
}

static const char *key_of(const struct toml_value *member)
{
    return member->key_len == 1 && !member->key[0] ? NUL_STAND_IN : member->key;
}

static bool matches(const struct toml_value *value, const json_t *expected)
{
    bool is_table = value->type == TOML_TABLE;
    size_t index = 0;

    if (!is_table && value->type != TOML_ARRAY)
        return scalar_matches(value, expected);
    if (is_table ? !json_is_object(expected) || json_object_size(expected) != value->count
                 : !json_is_array(expected) || json_array_size(expected) != value->count)
        return false;
    TOML_EACH (member, value)
        if (!matches(member, is_table ? json_object_get(expected, key_of(member))
                                      : json_array_get(expected, index++)))
            return false;
    return true;
}

static bool passes(const json_t *test_case)
{
    const char *name = json_string_value(json_object_get(test_case, "name"));
    const char *base64 = json_string_value(json_object_get(test_case, "toml_base64"));
    const json_t *expected = json_object_get(test_case, "expect");
    size_t len = strlen(base64);
    uint8_t *text = malloc(len + 1);
    struct toml_value *root;
    struct error err;
    bool ok;

    assert_int_equal(
        sodium_base642bin(text, len, base64, len, NULL, &len, NULL, sodium_base64_VARIANT_ORIGINAL),
        0);
    root = toml_parse(name, (const char *)text, len, &err);
    ok = expected ? root && matches(root, expected) : !root;
    if (!ok)
        print_error("%s: %s\n", name, root ? "misread" : err.text);
    toml_free(root);
    free(text);
    return ok;
}

static json_t *read_case(char *line)
{
    json_t *test_case;

    for (char *key = line; (key = strstr(key, NUL_KEY));)
        for (const char *c = NUL_STAND_IN; *c; c++)
            *++key = *c;
    test_case = json_loads(line, JSON_ALLOW_NUL, NULL);
    assert_non_null(test_case);
    return test_case;
}

static void every_case_passes(void **state)
{
    const char *other = getenv("TOML_CASES");
    const char *path = other ? other : USUAL_CASES;
    FILE *file = fopen(path, "re");
    size_t count = 0;
    size_t passed = 0;
    size_t size = 0;
    char *line = NULL;

    if (!file) {
        print_message("skipped: the TOML conformance cases are not at %s\n", path);
        skip();
        return;
    }
    for (; getline(&line, &size, file) > 0; count++) {
        json_t *test_case = read_case(line);

        passed += passes(test_case);
        json_decref(test_case);
    }
    free(line);
    fclose(file);
    print_message("%zu of %zu cases pass\n", passed, count);
    assert_true(count > 0);
    assert_int_equal(passed, count);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(every_case_passes) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
