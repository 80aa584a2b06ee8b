#include "store/nats/recording.h"

#include "base/clock.h"
#include "base/thread.h"

#include <poll.h>

enum { BATCH_EVERY_MS = 25 };

#define PREPARE_EVERY_NS (2 * NS_PER_S)

static bool is_connected(const struct recording *recording)
{
    return !natsConnection_IsClosed(recording->connection->nats);
}

/* A lost connection is the bus thread's to report. */
static void report(const struct recording *recording, const struct error *why)
{
    if (is_connected(recording))
        bus_report(recording->bus, BUS_TROUBLE, why);
}

static bool prepare(struct recording *recording)
{
    struct error why;
    bool ok = recorder_prepare(recording->connection, &why);

    if (!ok)
        report(recording, &why);
    recording->has_tried = true;
    return ok;
}

static bool send_batch(const struct recording *recording)
{
    natsStatus status = recorder_send(&recording->bus->recorder, recording->connection);
    struct error why;

    if (nats_check(status, "cannot record inputs", &why))
        return true;
    report(recording, &why);
    return false;
}

static void *run(void *arg)
{
    struct recording *recording = arg;
    uint64_t prepare_ns = 0;
    bool has_stream = false;

    while (!recording->ending && is_connected(recording)) {
        if (!has_stream && clock_now_ns() >= prepare_ns) {
            has_stream = prepare(recording);
            prepare_ns = clock_now_ns() + PREPARE_EVERY_NS;
        }
        has_stream = has_stream && send_batch(recording);
        if (!has_stream || !recorder_is_behind(&recording->bus->recorder))
            poll(NULL, 0, BATCH_EVERY_MS);
    }
    if (has_stream && is_connected(recording))
        send_batch(recording);
    nats_ReleaseThreadMemory();
    return NULL;
}

bool recording_start(struct recording *recording, struct bus *bus,
                     const struct nats_connection *connection, struct error *err)
{
    recording->bus = bus;
    recording->connection = connection;
    recording->running = thread_start(&recording->thread, "nats inputs", run, recording, err);
    return recording->running;
}

void recording_stop(struct recording *recording)
{
    recording->ending = true;
    if (recording->running)
        pthread_join(recording->thread, NULL);
    recording->running = false;
}
