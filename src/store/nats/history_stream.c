#include "store/nats/history_stream.h"

#include "base/clock.h"
#include "store/history_format.h"
#include "store/nats/translate.h"

#include <poll.h>
#include <stdio.h>

enum {
    TICK_MS = 25,
    /* Entries wait while the control thread has this much news, so that a ban need not. */
    NEWS_SHARE = 256,
};

#define CHECK_EVERY_NS (2 * NS_PER_S)
#define RETRY_NS (2 * NS_PER_S)

static bool find_stream(const struct side_thread *side, struct error *err)
{
    jsStreamConfig config;

    jsStreamConfig_Init(&config);
    config.Name = HISTORY_STREAM;
    config.MaxAge = side->bus->history_keep_ms * (int64_t)NS_PER_MS;
    config.MaxMsgsPerSubject = HISTORY_SHARE_MAX;
    return side_thread_find_stream(side, &config, HISTORY_PREFIX ">", err);
}

/* The id keeps instances that fill a wiped stream together from each storing a copy. */
static natsStatus publish(const struct nats_connection *connection,
                          const struct history_entry *entry, bool waits)
{
    char json[JOURNAL_LINE_MAX];
    struct writer value = writer_of(json, sizeof json);
    struct subject subject;
    natsMsg *message = NULL;
    natsStatus status;

    snprintf(subject.text, sizeof subject.text, HISTORY_PREFIX "%s",
             history_share_names[entry->facts.share]);
    history_write_message(&value, entry);
    status = natsMsg_Create(&message, subject.text, NULL, json, (int)value.len);
    if (status == NATS_OK)
        status =
            natsMsgHeader_Set(message, "Nats-Msg-Id", history_id_text(entry->facts.place.id).text);
    if (status == NATS_OK)
        status = waits ? js_PublishMsg(NULL, connection->js, message, NULL, NULL)
                       : natsConnection_PublishMsg(connection->nats, message);
    natsMsg_Destroy(message);
    return status;
}

/* What was stored comes back through the watch. The last one's answer says why, if it does not. */
static bool send_batch(const struct side_thread *side, struct error *err)
{
    struct queue *queue = side->bus->history;
    natsStatus status = NATS_OK;
    struct history_entry entry;

    for (size_t left = queue_depth(queue); status == NATS_OK && left && queue_pop(queue, &entry);)
        status = publish(side->connection, &entry, --left == 0);
    return nats_check(status, "cannot write to the stream " HISTORY_STREAM, err);
}

/* A whole batch at a time, or each entry that comes back would be followed by a batch of one. */
static bool read_batch(const struct side_thread *side, struct watch *watch, struct error *err)
{
    for (size_t i = 0; i < BUS_HISTORY_MAX; i++) {
        struct stream_entry entry;

        while (queue_depth(side->bus->news) >= NEWS_SHARE && side_thread_goes_on(side))
            poll(NULL, 0, 1);
        if (!watch_next(watch, i == 0 ? TICK_MS : 1, &entry, err))
            return error_prefix(err, HISTORY_STREAM ": ");
        if (!entry.message)
            break;
        translate_history_entry(side->bus, &entry);
        natsMsg_Destroy(entry.message);
    }
    return true;
}

static bool follow(const struct side_thread *side, struct watch *watch, struct error *err)
{
    uint64_t check_ns = clock_now_ns() + CHECK_EVERY_NS;
    struct history_entry stale;
    bool loaded = false;

    while (queue_pop(side->bus->history, &stale))
        continue;
    bus_deliver(side->bus, &(struct bus_item){ .kind = BUS_HISTORY_BEGINS });
    while (side_thread_goes_on(side)) {
        if (watch->caught_up && !loaded) {
            loaded = true;
            bus_deliver(side->bus, &(struct bus_item){ .kind = BUS_HISTORY_LOADED });
        }
        if (!send_batch(side, err) || !read_batch(side, watch, err))
            return false;
        if (clock_now_ns() >= check_ns) {
            check_ns = clock_now_ns() + CHECK_EVERY_NS;
            if (!watch_check(watch, 0, err))
                return error_prefix(err, HISTORY_STREAM ": ");
        }
    }
    return send_batch(side, err);
}

void history_stream_serve(struct side_thread *side)
{
    for (uint64_t retry_ns = 0; side_thread_goes_on(side);) {
        struct watch watch = { 0 };
        struct error why;
        bool ok;

        if (clock_now_ns() < retry_ns) {
            poll(NULL, 0, TICK_MS);
            continue;
        }
        ok = find_stream(side, &why) &&
             watch_start(&watch, side->connection->js, HISTORY_STREAM, HISTORY_PREFIX ">", 0,
                         &why) &&
             follow(side, &watch, &why);
        side_thread_reported(side, ok, &why);
        watch_stop(&watch);
        retry_ns = clock_now_ns() + RETRY_NS;
    }
}
