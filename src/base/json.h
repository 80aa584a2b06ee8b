/* jansson values from our own types. Each returns a new reference. */
#pragma once

#include "base/addr.h"

#include <jansson.h>

struct saved;

/* Unlike json_string(), takes any bytes: those that are not UTF-8 become U+FFFD. NULL is null. */
json_t *json_text(const char *text);
json_t *json_addr(const struct addr *addr);
json_t *json_count(uint64_t count);
/* Takes both references, either of which may be NULL, and returns the array with the item. */
json_t *json_appended(json_t *array, json_t *item);

/* Borrowed. NULL for a member that is absent or null. */
json_t *json_member(const json_t *object, const char *key);
/* Saves *value as text, unless it is NULL. Restoring replaces it, and frees what was there. */
void saved_json(struct saved *saved, uint32_t number, json_t **value);
