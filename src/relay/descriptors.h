/* Keeping the process's limit on open files in step with what its routes may need. */
#pragma once

#include "relay/state.h"

/* Raises the limit to fit one more route, as far as it may be raised. */
void descriptors_claim(struct relay *relay, const struct route_spec *spec);
void descriptors_release(struct relay *relay, const struct route_spec *spec);
/* Warns, once, if the routes' caps cannot all be reached. */
void descriptors_check(struct relay *relay);
