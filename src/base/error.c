#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 2, 0))) static void compose(struct error *err, const char *format,
                                                          va_list args, const char *tail)
{
    char raw[sizeof err->text];
    size_t len;

    vsnprintf(raw, sizeof raw, format, args);
    len = strlen(raw);
    snprintf(raw + len, sizeof raw - len, "%s", tail);
    text_defuse(err->text, sizeof err->text, raw, strlen(raw));
}

bool error_set(struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, format, args, "");
    va_end(args);
    err->no_memory = false;
    return false;
}

bool error_errno(struct error *err, const char *format, ...)
{
    int cause = errno;
    char scratch[128];
    char tail[sizeof scratch + 2];
    va_list args;

    snprintf(tail, sizeof tail, ": %s", strerror_r(cause, scratch, sizeof scratch));
    va_start(args, format);
    compose(err, format, args, tail);
    va_end(args);
    err->no_memory = cause == ENOMEM;
    errno = cause;
    return false;
}

bool error_prefix(struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(err, format, args, err->text);
    va_end(args);
    return false;
}

bool error_no_memory(struct error *err)
{
    error_set(err, "out of memory");
    err->no_memory = true;
    return false;
}

void *calloc_or_error(size_t size, struct error *err)
{
    void *memory = calloc(1, size);

    if (!memory)
        error_no_memory(err);
    return memory;
}
