/* Something that lives beside the routes for the length of a run: an API, a recorder, a view. */
#pragma once

#include "base/checkpoint.h"
#include "control/control.h"

/* Any function may be NULL. */
struct service {
    /*
     * Before any route runs, so that it misses nothing. It looks at the config to see whether it is
     * wanted. `*state` starts as the `arg` given to serve() for a command's own service, else NULL.
     * One of the latter that leaves it NULL is not wanted, and is neither started nor closed.
     */
    bool (*open)(struct control *control, void **state, struct error *err);
    /* Once the config's routes run. */
    bool (*start)(struct control *control, void *state, struct error *err);
    /* After the relay has stopped, if `open` succeeded. Counts can still be read. */
    void (*close)(struct control *control, void *state);

    /*
     * Saves its part of a checkpoint, with the workers parked. Or restores it, between `open` and
     * the first route.
     */
    void (*keep)(struct control *control, void *state, struct saved *saved);
    enum checkpoint_part part;
    /* Its `start` is called in the check before an upgrade too, and disturbs nothing there. */
    bool starts_routes;
    /* Too slow for an upgrade's pause: it is closed before and opened after, while routes run. */
    bool outside_pause;
};
