/* Saved state under the config of tests/data/saved_state, restored as for a check: with no sockets.
 */
#pragma once

#include "control/control.h"

#define SAVED_STATE_DIR TEST_DATA_DIR "/saved_state"

/* NULL if the envelope or the store's part is refused. envelope_fini() is due either way. */
struct control *saved_state_open(struct envelope *envelope, const void *data, size_t len,
                                 struct error *err);
