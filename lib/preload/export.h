/* How the shim takes a libc function's name. */
#pragma once

/* By an alias, because libc's headers declare these names with unions and inline checks. */
#define EXPORT_AS(function, symbol)                                                                \
    extern __typeof__(function) function##_exported __asm__(symbol)                                \
        __attribute__((alias(#function), visibility("default")))
