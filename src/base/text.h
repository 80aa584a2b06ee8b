/* UTF-8, and making other people's text safe to show. */
#pragma once

#include "base/common.h"
#include "base/writer.h"

/* Decodes one character. Returns its length in bytes, or 0 if the bytes there are not UTF-8. */
size_t utf8_decode(const char *text, size_t len, uint32_t *code);
/* Returns the length written to out. */
size_t utf8_write(uint32_t code, char out[4]);
bool utf8_valid(const char *text, size_t len);
/* The longest length up to max that splits no character. */
size_t utf8_cut(const char *text, size_t len, size_t max);

/* Copies a string, cut on a character boundary. Returns false if it had to be cut. */
bool text_copy(char *out, size_t size, const char *text);
/* Cuts the spaces off both ends, in place. */
char *text_trim(char *text);
/* Skips a UTF-8 byte-order mark, if one is there. */
const char *text_skip_bom(const char *text, size_t *len);

/*
 * These spell out, as \n, \x1b or \u202e, whatever could act on a terminal or forge a line:
 * control characters, line and direction marks, and bytes that are not UTF-8.
 */
void text_defuse(char *out, size_t size, const char *text, size_t len);
/* In double quotes, with " and \ escaped too. */
void text_quote(struct writer *w, const char *text, size_t len);
/* As a JSON string; bytes that are not UTF-8 become U+FFFD. */
void text_quote_json(struct writer *w, const char *text, size_t len);
