#include "support/saved_state.h"

#include "cli/flags/arguments.h"

#include <stdlib.h>

struct control *saved_state_open(struct checkpoint *checkpoint, const void *data, size_t len,
                                 struct error *err)
{
    struct toml_value *flags;
    struct config *config;
    bool bad_usage;

    if (!checkpoint_open(checkpoint, CHECKPOINT_FOR_CHECK, data, len, err))
        return NULL;
    flags = toml_new();
    if (!flags || !flags_put(flags, "config", SAVED_STATE_DIR "/midlane.toml", err) ||
        !(config = config_load(MODE_RELAY, flags, &bad_usage, err)))
        abort();
    toml_free(flags);
    return control_new(config, checkpoint, err);
}
