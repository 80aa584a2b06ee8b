/* Saved state under the config of tests/data/saved_state, restored as for a check: with no sockets.
 */
#pragma once

#include "control/control.h"

#define SAVED_STATE_DIR TEST_DATA_DIR "/saved_state"

/* NULL if the checkpoint or the store's part is refused. checkpoint_fini() is due either way. */
struct control *saved_state_open(struct checkpoint *checkpoint, const void *data, size_t len,
                                 struct error *err);
