/* What the readers of a [[rule]] share. On failure, each has set the error. */
#pragma once

#include "games/ddnet/settings.h"

/* One rule being read. */
struct reading {
    const struct route_set *routes;
    const struct source *file;
    const struct toml_value *table;
    struct rule *rule;
    struct error *err;
};

bool reading_copy(const struct reading *r, const struct toml_value *value, char **out);
/* Blames `value` unless the rule's message has a text. */
bool reading_need_text(const struct reading *r, const struct toml_value *value);
/* NULL on failure, for a name that no DDNet route has. */
const struct route_spec *reading_find_route(const struct reading *r, const struct toml_value *name);
