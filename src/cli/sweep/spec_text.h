/* Specs as text, edited key by key. The caller frees each result; without memory these exit. */
#pragma once

#include "base/error.h"

char *text_printf(const char *format, ...) PRINTF_LIKE(1);

/* In keys rather than tc's words, if it can stand alone; "" for "off". */
char *spec_text_new(const char *typed);
/* Replaces *spec with one where the key has this value, or is gone if that is NULL. */
void spec_text_set(char **spec, const char *key, const char *value);
bool spec_text_has(const char *spec, const char *key);
bool spec_text_check(const char *spec, struct error *err);
