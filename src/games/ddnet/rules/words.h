/* A list of words and phrases to look for. Immutable once read, so threads may share it. */
#pragma once

#include "base/error.h"
#include "games/ddnet/rules/fold.h"

enum { WORD_MAX_BYTES = 256, WORD_LIST_MAX_CHARACTERS = 1000000 };

struct word_list;

/* Both return NULL on failure, and name the line at fault. */
struct word_list *word_list_read(const char *path, struct error *err);
struct word_list *word_list_parse(const void *text, size_t len, struct error *err);
void word_list_free(struct word_list *list);
bool word_list_is_empty(const struct word_list *list);

/*
 * Whether the text holds an entry as whole words. With `hits`, it marks them all, as fold_mark()
 * does. It takes one look-up for each character that it follows, however long the list.
 */
bool word_list_find(const struct word_list *list, const struct folded *text, bool hits[]);
