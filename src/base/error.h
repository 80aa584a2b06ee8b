/* A one-line account of a failure. Parsers fill it in; only the command prints it. */
#pragma once

#include "base/common.h"

struct error {
    char text[512];
    bool no_memory; /* The cause, so the input is not to blame. */
};

/* All return false, for `return error_set(...)`. Control characters in the text are escaped. */
bool error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Appends ": " and errno's text. Leaves errno as it was. */
bool error_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Puts text in front of what is there: error_prefix(err, "%s:%u: ", path, line). */
bool error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);
bool error_no_memory(struct error *err);
/* Zeroed memory, or NULL after error_no_memory(). */
void *calloc_or_error(size_t size, struct error *err);
