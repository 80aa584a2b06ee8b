/*
 * A text as a reader takes it in: without letter case, accents or invisible characters, with one
 * space for any run of blanks, and with one letter for those that look alike. Allocates nothing.
 */
#pragma once

#include "base/common.h"

enum {
    FOLD_TEXT_MAX = 1400,  /* More than a message holds. */
    FOLD_CHARACTER_MAX = 4 /* What one character may fold into. */
};

/*
 * Looking alike is not transitive: 1 passes for i and for l, yet "fail" is not "fall". So the plain
 * reading keeps all of ASCII apart, and two more take doubtful characters by their shape.
 */
enum fold_reading { FOLD_PLAIN, FOLD_STROKE_AS_I, FOLD_STROKE_AS_L, FOLD_READINGS };

struct folded_character {
    uint32_t code;
    uint16_t start, end; /* Its bytes in the text, with whatever was left out after it. */
    uint16_t at;         /* Where it begins in folded.text. */
    bool joins;          /* Whether it goes on with the word before it. */
    bool was_latin;      /* It was typed as an ASCII letter. */
    bool is_unlike;      /* Only its capital looks like the Latin letter that it became. */
};

struct folded {
    size_t count;
    bool is_doubtful; /* Whether the other readings can differ from the plain one. */
    size_t len;
    char text[4 * FOLD_TEXT_MAX + 1];
    struct folded_character characters[FOLD_TEXT_MAX + 1]; /* One more, with `at` and `joins`. */
};

/* Reads FOLD_TEXT_MAX bytes at most, and leaves out those that are not UTF-8. */
void fold_text(struct folded *out, const char *text, enum fold_reading reading);
/* The plain reading of one character. Returns how many it becomes, which may be none. */
size_t fold_character(uint32_t code, uint32_t out[FOLD_CHARACTER_MAX]);
/* Sets hits[] for the text's bytes behind the characters from `first` up to `end`. */
void fold_mark(const struct folded *folded, size_t first, size_t end, bool hits[]);
