/* Turns a mode's own arguments into the flags they stand for. Private to the flag parser. */
#pragma once

#include "cli/flags/flags.h"

/* Sets a flag in a table of them: a list grows, any other is replaced. */
bool flags_put(struct toml_value *flags, const char *key, const char *text, struct error *err);

/* Narrows usage's bounds on the number of arguments to what the mode takes. */
void flags_bound_arguments(enum config_mode mode, struct usage *usage);
bool flags_take_arguments(enum config_mode mode, const struct arguments *arguments,
                          struct toml_value *flags, struct error *err);
