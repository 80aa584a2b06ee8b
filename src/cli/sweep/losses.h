/* `midlane run --losses`: the datagrams that the link lost, which --shrink searches among. */
#pragma once

#include "control/service.h"

enum { LOSSES_MAX = 10000 };

struct losses;

struct losses *losses_open(struct relay *relay, const char *path, struct error *err);
/* Writes the file, and logs a failure. Accepts NULL. */
void losses_close(struct losses *losses, struct relay *relay);
