/* All the options, the games' among them, as one table. */
#pragma once

#include "base/writer.h"
#include "config/config.h"

/* In the order in which they are applied, and NULL after the last. */
const struct option_row *option_at(size_t index);
/* The first row with this key, or NULL. */
const struct option_row *option_find(const char *key);
/* Its member of the config or of the route, whichever has it. The other may be NULL. */
void *option_field(const struct option_row *option, const struct config *config,
                   const struct route_spec *route);
void option_write_help(struct writer *w, const struct option_row *option);
/* Whether `next` changes it, and only a restart can put that in force. */
bool option_needs_restart(const struct option_row *option, const struct config *running,
                          const struct config *next);
/* Its value as the file would have it, or null for one that is never shown. */
json_t *option_show(const struct option_row *option, const struct config *config,
                    const struct route_spec *route);
