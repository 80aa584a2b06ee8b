#include "store/nats/recorder.h"

#include "store/bus_format.h"

/* One batch a round trip is 25,000 inputs a second to a server 160 ms away. */
enum { BATCH_MAX = 4096, STREAM_BYTES = 512 << 20, INPUT_JSON_MAX = 1024 };

#define STREAM_AGE_NS (3600 * NS_PER_S)

bool recorder_prepare(const struct nats_connection *connection, struct error *err)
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
natsStatus recorder_send(struct recorder *recorder, const struct nats_connection *connection)
{
    size_t count = queue_depth(recorder->inputs);
    char subject[BUS_KEY_MAX + 1];
    struct writer prefix = writer_of(subject, sizeof subject);
    natsStatus status = NATS_OK;
    struct player_input input;
    size_t sent = 0;

    count = MIN(count, BATCH_MAX);
    writer_text(&prefix, INPUTS_PREFIX);
    bus_write_token(&prefix, recorder->instance);
    writer_u8(&prefix, '.');
    while (status == NATS_OK && sent < count && queue_pop(recorder->inputs, &input)) {
        char json[INPUT_JSON_MAX];
        struct writer value = writer_of(json, sizeof json);
        struct writer whole = prefix;

        bus_write_client_token(&whole, &input.client);
        writer_finish(&whole);
        bus_write_input(&value, &input, recorder->instance);
        if (++sent < count)
            status = natsConnection_Publish(connection->nats, subject, json, (int)value.len);
        else
            status = js_Publish(NULL, connection->js, subject, json, (int)value.len, NULL, NULL);
    }
    if (status == NATS_OK)
        recorder->recorded += sent;
    else
        recorder->unconfirmed += sent;
    return status;
}

bool recorder_is_behind(struct recorder *recorder)
{
    return queue_depth(recorder->inputs) >= BATCH_MAX;
}
