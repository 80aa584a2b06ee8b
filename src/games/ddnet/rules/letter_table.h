/* What each character is within a word. The data is generated; only fold.c reads it. */
#pragma once

#include "games/ddnet/moderation/code_table.h"

extern const struct code_set letter_blanks;
extern const struct code_set letter_hidden;     /* Accents, and what is not drawn. */
extern const struct code_set letter_marks;      /* Those that spell: vowel signs, tones, voicing. */
extern const struct code_set letter_word_parts; /* Letters and digits. */
extern const struct code_set letter_unspaced;   /* Of scripts that put no space between words. */
extern const struct code_set letter_unlike;     /* Small letters whose capital alone looks Latin. */

/* Small, bare, and Latin where it passes for that. No more characters than it has bytes. */
extern const struct code_map letter_plain;
