/* DDNet's rule for names that look alike. */
#pragma once

#include "moderation/names.h"

/*
 * Equal for two texts exactly if DDNet 20.1 finds them confusable, on every machine. Bytes that are
 * not UTF-8 count for nothing.
 */
struct look ddnet_confusable_look(const char *text);
