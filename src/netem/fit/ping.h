#pragma once

#include "netem/fit/line.h"

/* Leaves `sent` at 0 for what is not ping's. */
bool line_read_ping(const char *rows, size_t len, struct line *line, struct error *err);
