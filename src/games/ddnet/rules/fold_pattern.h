/* A pattern for folded text. */
#pragma once

#include "base/writer.h"

/*
 * Writes a valid pattern again with its characters beyond ASCII folded, so that "é" finds the "e"
 * that it has become in the text. Compile the result without letter case.
 */
void fold_pattern(struct writer *w, const char *pattern);
