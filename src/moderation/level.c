#include "moderation/level.h"

#include <string.h>

const char *level_name(enum level level)
{
    static const char *const names[] = { NULL, "rule", "helper", "moderator", "admin" };

    return names[level];
}

enum level level_named(const char *name)
{
    enum level level = LEVEL_ADMIN;

    while (level > LEVEL_NONE && strcmp(name, level_name(level)) != 0)
        level--;
    return level;
}

bool level_yields_to(enum level level, enum level other)
{
    return level >= LEVEL_HELPER && level < other;
}
