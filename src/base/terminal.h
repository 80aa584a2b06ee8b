/* What the terminal behind a descriptor can show, if there is one. */
#pragma once

#include "base/common.h"

/* Whether it is a terminal that follows escape sequences. */
bool terminal_is_capable(int fd);
/* Whether output may be coloured: a capable terminal, and NO_COLOR unset or empty. */
bool color_wanted(int fd, bool no_color);
