/* DDNet's rule for names that look alike. */
#pragma once

#include "base/common.h"

/* Equal for two texts exactly if DDNet 20.1 finds them confusable, on every machine. */
struct look {
    uint8_t bytes[16];
};

/* Bytes that are not UTF-8 count for nothing. */
struct look confusable_look(const char *text);
