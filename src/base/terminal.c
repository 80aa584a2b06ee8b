#include "base/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool terminal_is_capable(int fd)
{
    const char *name = getenv("TERM");

    return isatty(fd) && !(name && strcmp(name, "dumb") == 0);
}

bool color_wanted(int fd, bool no_color)
{
    const char *refused = getenv("NO_COLOR");

    return !no_color && !(refused && *refused) && terminal_is_capable(fd);
}
