/* The input is all that one midlane leaves to the next. What is restored must be saved again. */
#include "fuzz.h"

#include "base/log.h"
#include "cli/server.h"
#include "relay/keep.h"
#include "support/saved_state.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct server server = { &(struct serve_options){ 0 } };
    struct checkpoint checkpoint;
    struct checkpoint again;
    struct error err;

    log_set_level(LOG_OFF);
    server.control = saved_state_open(&checkpoint, data, size, &err);
    if (server.control && server_start(&server, &err)) {
        relay_park(control_relay(server.control));
        if (!server_save(&server, &again, &err))
            abort();
        checkpoint_fini(&again);
    }
    /* Without control_stop(), which would wait for the links. */
    server_close_services(&server);
    control_free(server.control);
    checkpoint_fini(&checkpoint);
    return 0;
}
