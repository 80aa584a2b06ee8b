/* The rank of whoever gives a command, or is logged in. */
#pragma once

#include "base/error.h"

/* Lowest first. Ranks bind staff alone, who begin at LEVEL_HELPER. */
enum level {
    LEVEL_NONE, /* A player, midlane itself, or a sanction that was stored without one. */
    LEVEL_RULE,
    LEVEL_HELPER,
    LEVEL_MODERATOR,
    LEVEL_ADMIN, /* The API too. */
};

/* "rule", "helper", "moderator" or "admin"; NULL for LEVEL_NONE. */
const char *level_name(enum level level);
/* LEVEL_NONE for any other word. */
enum level level_named(const char *name);
/* Whether staff at `level` must leave alone someone, or someone's sanction, at `other`. */
bool level_yields_to(enum level level, enum level other);
