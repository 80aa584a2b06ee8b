/* TOML's booleans, numbers, dates and times. Private to this folder. */
#pragma once

#include "options/toml/scanner.h"

bool scan_scalar(struct scanner *s, struct toml_value *value);
