/* Named links: what preset=NAME stands for. */
#pragma once

#include "base/common.h"

struct preset {
    const char *name;
    const char *spec; /* For one direction. */
    const char *about;
};

enum { PRESETS = 8 };
extern const struct preset presets[PRESETS];
