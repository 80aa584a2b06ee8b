#include "store/nats/recorder.h"

#include "base/clock.h"
#include "base/thread.h"

#include <poll.h>

/* One batch a round trip is 25,000 inputs a second to a server 160 ms away. */
enum { BATCH_MAX = 4096, BATCH_EVERY_MS = 25, STREAM_BYTES = 512 << 20, INPUT_JSON_MAX = 1024 };

#define STREAM_AGE_NS (3600 * NS_PER_S)
#define PREPARE_EVERY_NS (2 * NS_PER_S)

static bool find_or_make_stream(const struct nats_connection *connection, struct error *err)
{
    const char *subjects[] = { INPUTS_PREFIX ">" };
    jsStreamInfo *info = NULL;
    natsStatus status = js_GetStreamInfo(&info, connection->js, INPUTS_STREAM, NULL, NULL);
    jsStreamConfig config;

    jsStreamInfo_Destroy(info);
    if (status != NATS_NOT_FOUND)
        return nats_check(status, "cannot reach the stream " INPUTS_STREAM, err);
    jsStreamConfig_Init(&config);
    config.Name = INPUTS_STREAM;
    config.Subjects = subjects;
    config.SubjectsLen = ARRAY_LEN(subjects);
    config.MaxAge = (int64_t)STREAM_AGE_NS;
    config.MaxBytes = STREAM_BYTES;
    config.Replicas = NATS_REPLICAS;
    do
        status = js_AddStream(NULL, connection->js, &config, NULL, NULL);
    while (status == NATS_ERR && --config.Replicas > 0);
    return nats_check(status, "cannot make the stream " INPUTS_STREAM, err);
}

/* The stream takes a connection's messages in order, so only the last needs an answer. */
static bool send_batch(struct bus *bus, const struct nats_connection *connection, struct error *err)
{
    size_t count = queue_depth(bus->inputs);
    char subject[BUS_KEY_MAX + 1];
    struct writer prefix = writer_of(subject, sizeof subject);
    natsStatus status = NATS_OK;
    struct player_input input;
    size_t sent = 0;

    count = MIN(count, BATCH_MAX);
    writer_text(&prefix, INPUTS_PREFIX);
    bus_write_token(&prefix, bus->self.instance);
    writer_u8(&prefix, '.');
    while (status == NATS_OK && sent < count && queue_pop(bus->inputs, &input)) {
        char json[INPUT_JSON_MAX];
        struct writer value = writer_of(json, sizeof json);
        struct writer whole = prefix;

        bus_write_client_token(&whole, &input.client);
        writer_finish(&whole);
        bus_write_input(&value, &input, bus->self.instance);
        if (++sent < count)
            status = natsConnection_Publish(connection->nats, subject, json, (int)value.len);
        else
            status = js_Publish(NULL, connection->js, subject, json, (int)value.len, NULL, NULL);
    }
    if (status == NATS_OK)
        bus->inputs_recorded += sent;
    else
        bus->inputs_unconfirmed += sent;
    return nats_check(status, "cannot record inputs", err);
}

static bool is_connected(const struct recorder *recorder)
{
    return !natsConnection_IsClosed(recorder->connection->nats);
}

/* Returns `ok`. A lost connection is the bus thread's to report. */
static bool reported(const struct recorder *recorder, bool ok, const struct error *why)
{
    if (!ok && is_connected(recorder))
        bus_report(recorder->bus, BUS_TROUBLE, why);
    return ok;
}

static void *run(void *arg)
{
    struct recorder *recorder = arg;
    const struct nats_connection *connection = recorder->connection;
    struct bus *bus = recorder->bus;
    uint64_t prepare_ns = 0;
    bool has_stream = false;
    struct error why;

    while (!recorder->ending && is_connected(recorder)) {
        if (!has_stream && clock_now_ns() >= prepare_ns) {
            has_stream = reported(recorder, find_or_make_stream(connection, &why), &why);
            recorder->has_tried = true;
            prepare_ns = clock_now_ns() + PREPARE_EVERY_NS;
        }
        has_stream = has_stream && reported(recorder, send_batch(bus, connection, &why), &why);
        if (!has_stream || queue_depth(bus->inputs) < BATCH_MAX)
            poll(NULL, 0, BATCH_EVERY_MS);
    }
    if (has_stream && is_connected(recorder))
        reported(recorder, send_batch(bus, connection, &why), &why);
    nats_ReleaseThreadMemory();
    return NULL;
}

bool recorder_start(struct recorder *recorder, struct bus *bus,
                    const struct nats_connection *connection, struct error *err)
{
    recorder->bus = bus;
    recorder->connection = connection;
    recorder->running = thread_start(&recorder->thread, "nats inputs", run, recorder, err);
    return recorder->running;
}

void recorder_stop(struct recorder *recorder)
{
    recorder->ending = true;
    if (recorder->running)
        pthread_join(recorder->thread, NULL);
    recorder->running = false;
}
