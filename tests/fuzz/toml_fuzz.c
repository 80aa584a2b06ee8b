/* A document is refused with a place, or becomes a tree that keeps the reader's promises. */
#include "fuzz.h"

#include "base/text.h"
#include "options/toml/parse.h"

#include <stdlib.h>
#include <string.h>

static void check(const struct toml_value *value)
{
    size_t count = 0;

    if (value->depth > TOML_MAX_DEPTH || !value->place.line || !value->place.column ||
        (value->text && !utf8_valid(value->text, value->len)))
        abort();
    TOML_EACH (member, value) {
        if (value->type != TOML_ARRAY &&
            (value->type != TOML_TABLE || toml_find(value, member->key, member->key_len) != member))
            abort();
        check(member);
        count++;
    }
    if (count != value->count)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct toml_value *root = toml_parse("f", (const char *)data, size, &err);

    if (root)
        check(root);
    else if (size <= TOML_MAX_BYTES && strncmp(err.text, "f:", 2) != 0)
        abort();
    toml_free(root);
    return 0;
}
