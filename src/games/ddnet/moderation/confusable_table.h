/* What each character looks like. The data is generated. */
#pragma once

#include "games/ddnet/moderation/code_table.h"

/* Characters that count for nothing. */
extern const struct code_set confusable_unseen;
extern const struct code_map confusable_looks;
