#pragma once

#include "netem/fit/line.h"

/* Leaves `sent` at 0 for what is not mtr's. */
void line_read_mtr(const char *rows, size_t len, struct line *line);
