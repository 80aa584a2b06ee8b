/*
 * Compact JSON as text, without allocating: for workers, stored lines and long lists. A value takes
 * its member's key, which needs no escaping, or NULL in an array. Commas come by themselves.
 */
#pragma once

#include "base/addr.h"
#include "base/writer.h"

/* Opens the outermost object, which may follow other text. */
void json_write_begin(struct writer *w);
void json_write_object(struct writer *w, const char *key);
/* Closes either. */
void json_write_end(struct writer *w);
void json_write_array(struct writer *w, const char *key);
void json_write_array_end(struct writer *w);

/* NULL is null. Bytes that are not UTF-8 become U+FFFD. */
void json_write_text(struct writer *w, const char *key, const char *text);
void json_write_addr(struct writer *w, const char *key, const struct addr *addr);
void json_write_flag(struct writer *w, const char *key, bool flag);
void json_write_count(struct writer *w, const char *key, uint64_t count);
void json_write_int(struct writer *w, const char *key, int64_t value);
/* 1500 with 3 decimals is 1.500. */
void json_write_fixed(struct writer *w, const char *key, uint64_t value, int decimals);
/* For a value that the caller writes next. */
void json_write_key(struct writer *w, const char *key);
