/* The TOML reader's cursor, words and strings. Private to this folder. */
#pragma once

#include "base/error.h"
#include "base/reader.h"
#include "options/toml/value.h"

struct scanner {
    struct reader input;
    struct toml_place place; /* Of the next byte, or after a failure, of the fault. */
    struct error *err;
    /* The last string, key or word that was read. Has room for the whole input and a NUL. */
    char *token;
    size_t token_len;
};

/* Refuses what TOML allows nowhere. The rest relies on it: no NUL, and CR only before LF. */
bool scan_check_characters(struct scanner *s);

/* 0 past the end. */
char scan_peek(const struct scanner *s, size_t ahead);
void scan_skip(struct scanner *s, size_t count);
/* These consume what they name if it comes next. */
bool scan_match(struct scanner *s, const char *text);
bool scan_newline(struct scanner *s);
void scan_blanks(struct scanner *s);
/* Blanks, and then a comment up to the end of its line. */
void scan_comment(struct scanner *s);

/* Fails with "expected WHAT, found ...". */
bool scan_expected(struct scanner *s, const char *what);
/* Moves the fault back to where its token began. For `scan_fault_at(s, start, error_set(...))`. */
bool scan_fault_at(struct scanner *s, struct toml_place place, bool failure);

/* These leave their result in `token`. A word is a run of these characters, and may be empty. */
void scan_word(struct scanner *s, const char *characters);
bool scan_string(struct scanner *s, bool may_span_lines);
