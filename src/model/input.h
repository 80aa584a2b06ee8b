/* One recorded input of one player. */
#pragma once

#include "base/addr.h"

enum { INPUT_VALUES_MAX = 16 };

struct player_input {
    struct addr client;
    struct addr server;
    int32_t acked;
    int32_t tick;
    uint32_t count;
    int32_t values[INPUT_VALUES_MAX];
};
