/* One --vary: a key of a spec, and the values that it takes. */
#pragma once

#include "base/error.h"

enum { AXIS_VALUES_MAX = 100 };

struct axis {
    const char *key;
    char *values[AXIS_VALUES_MAX];
    size_t ranks[AXIS_VALUES_MAX]; /* 0 for the mildest value. */
    size_t count;
};

/* KEY=FROM..TO:STEP or KEY=A,B,C. Start it zeroed, and finish it even if this fails. */
bool axis_parse(struct axis *axis, const char *text, struct error *err);
void axis_fini(struct axis *axis);
