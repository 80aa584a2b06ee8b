#include "store/nats/recorder.h"

#include "base/clock.h"

#include <poll.h>

/* One batch a round trip is 25,000 inputs a second to a server 160 ms away. */
enum { BATCH_MAX = 4096, BATCH_EVERY_MS = 25, STREAM_BYTES = 512 << 20, INPUT_JSON_MAX = 1024 };

#define STREAM_AGE_NS (3600 * NS_PER_S)
#define PREPARE_EVERY_NS (2 * NS_PER_S)

static bool find_stream(const struct side_thread *side, struct error *err)
{
    jsStreamConfig config;

    jsStreamConfig_Init(&config);
    config.Name = INPUTS_STREAM;
    config.MaxAge = (int64_t)STREAM_AGE_NS;
    config.MaxBytes = STREAM_BYTES;
    return side_thread_find_stream(side, &config, INPUTS_PREFIX ">", err);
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

void recorder_serve(struct side_thread *side)
{
    const struct nats_connection *connection = side->connection;
    struct bus *bus = side->bus;
    uint64_t prepare_ns = 0;
    bool has_stream = false;
    struct error why;

    while (side_thread_goes_on(side)) {
        if (!has_stream && clock_now_ns() >= prepare_ns) {
            has_stream = side_thread_reported(side, find_stream(side, &why), &why);
            side->has_tried = true;
            prepare_ns = clock_now_ns() + PREPARE_EVERY_NS;
        }
        bus->sends_inputs = true;
        if (has_stream && !bus->holds_inputs)
            has_stream = side_thread_reported(side, send_batch(bus, connection, &why), &why);
        bus->sends_inputs = false;
        if (!has_stream || bus->holds_inputs || queue_depth(bus->inputs) < BATCH_MAX)
            poll(NULL, 0, BATCH_EVERY_MS);
    }
    if (has_stream && side_thread_is_connected(side))
        side_thread_reported(side, send_batch(bus, connection, &why), &why);
}
