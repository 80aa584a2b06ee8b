/* Named links: what preset=NAME stands for. */
#pragma once

#include "base/common.h"
#include "base/error.h"

struct preset {
    const char *name;
    const char *spec; /* For one direction. */
};

enum { PRESETS = 8 };
extern const struct preset presets[PRESETS];

/* In any letter case. If there is none, returns NULL with an error that lists them. */
const struct preset *preset_find(const char *name, struct error *err);
