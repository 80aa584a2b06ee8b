/* Whatever a relay has restored can be run and saved, and leaves no socket behind. */
#include "fuzz.h"

#include "relay/keep.h"
#include "support/scripted.h"
#include "transports/server/fronts.h"

#include <stdlib.h>

/* The one table of the real transport that needs no socket. */
static void restore_fronts(const uint8_t *data, size_t size)
{
    struct fronts *fronts = fronts_new();
    struct saved saved;

    saved_start_restoring(&saved, data, size);
    fronts_keep(fronts, &saved);
    fronts_unref(fronts);
}

static void play(struct fake_host *host)
{
    static const char *const clients[] = { ALICE, BOB, CAROL };
    struct route_info info;

    for (size_t i = 0; i < ARRAY_LEN(clients); i++) {
        scripted_say(host, clients[i], UP, "prove");
        scripted_say(host, clients[i], DOWN, "twice");
        fake_advance(host, 400 * NS_PER_MS);
    }
    route_read(host->route, &info);
    route_info_fini(&info);
    relay_reap(host->relay);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct route_spec *spec = scripted_spec("main", 8303, "10.0.0.2:8310");
    struct fake_host *host = fake_host_new(route_spec_ref(spec));

    /* The same relay serves, since a new one costs more than all the rest. */
    fake_plan(host, NULL, 0);
    /* So that the seeds' times are in the past. */
    fake_advance(host, 4 * NS_PER_S);
    fake_restore(host, data, size, &spec, 1);
    if (host->route) {
        play(host);
        free(fake_save(host).data);
    }
    fake_host_free(host);
    restore_fronts(data, size);
    return 0;
}
