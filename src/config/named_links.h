/* The option `link`: --link NAME:SPEC, and [[link]] in a file. */
#pragma once

#include "options/option.h"

extern const struct option_type type_named_links;

/* The spec's text, or JSON's null for a direction that it leaves alone. */
json_t *link_change_json(const struct link_change *change, enum direction direction);
