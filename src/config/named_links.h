/* The option `link`: --link NAME:SPEC, and [[link]] in a file. */
#pragma once

#include "options/option.h"

extern const struct option_type type_named_links;
