/* Changing which functions one shared library calls, and leaving the rest of the process alone. */
#pragma once

#include "base/common.h"

struct import {
    const char *name;
    void (*replacement)(void);
};

/*
 * In the loaded library whose path contains `library`. No thread may be running in it. Where there
 * is no such library, or its tables cannot be changed, it goes on calling the originals.
 */
void imports_replace(const char *library, const struct import *imports, size_t count);
