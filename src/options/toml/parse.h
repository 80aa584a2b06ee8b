/* Reads TOML 1.0. */
#pragma once

#include "base/error.h"
#include "options/toml/value.h"

/* Depth counts tables and arrays inside one another, however they are written. */
enum { TOML_MAX_BYTES = 1 << 20, TOML_MAX_DEPTH = 32 };

/*
 * Returns the root table, for toml_free(). A byte-order mark is skipped, and CRLF reads as LF. The
 * error begins "NAME:LINE:COLUMN: " and never quotes a string, which may be a secret.
 */
struct toml_value *toml_parse(const char *name, const char *text, size_t len, struct error *err);
struct toml_value *toml_parse_file(const char *path, struct error *err);
