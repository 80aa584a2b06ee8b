#include "peers/dialect.h"

#include "base/parse.h"

static const struct dialect *const dialects[] = { &dialect_plain,        &dialect_stamped,
                                                  &dialect_mixed,        &dialect_ddnet,
                                                  &dialect_ddnet_lively, &dialect_idtech3 };

const struct dialect *dialect_find(const char *name, struct error *err)
{
    const char *names[ARRAY_LEN(dialects)];
    size_t index;

    for (size_t i = 0; i < ARRAY_LEN(dialects); i++)
        names[i] = dialects[i]->name;
    return parse_choice(name, names, ARRAY_LEN(names), &index, err) ? dialects[index] : NULL;
}
