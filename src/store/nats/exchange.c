#include "store/nats/exchange.h"

#include "base/clock.h"
#include "store/nats/translate.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

enum {
    /* libnats has no descriptor to wait on, so this is how late news can be. */
    TICK_MS = 25,
    /* Of one kind before the others get a turn. */
    TURN_MAX = 1024,
    LAST_FLUSH_MS = 500,
};

#define CHECK_EVERY_NS (2 * NS_PER_S)

struct exchange {
    struct bus *bus;
    struct nats_connection connection;
    struct watch sanctions;
    struct watch names;
    natsSubscription *commands;
    natsSubscription *answers;
    char answer_prefix[sizeof "_INBOX.0123456789abcdef."];
    bool loaded;
    bool has_stream;
    bool busy; /* Something was left for the next turn. */
    uint64_t check_ns;
    uint64_t record_ns;
};

static bool make_bucket(jsCtx *js, const char *name, uint64_t ttl_ns, struct error *err)
{
    kvStore *bucket = NULL;
    natsStatus status = js_KeyValue(&bucket, js, name);
    kvConfig config;

    if (status == NATS_NOT_FOUND) {
        kvConfig_Init(&config);
        config.Bucket = name;
        config.History = 1;
        config.TTL = (int64_t)ttl_ns;
        status = js_CreateKeyValue(&bucket, js, &config);
    }
    kvStore_Destroy(bucket);
    return nats_check(status, name, err);
}

static bool subscribe(struct exchange *x, struct error *err)
{
    natsConnection *nats = x->connection.nats;
    jsCtx *js = x->connection.js;
    char answers[sizeof x->answer_prefix + 1];

    snprintf(x->answer_prefix, sizeof x->answer_prefix, "_INBOX.%016" PRIx64 ".", x->bus->self.run);
    snprintf(answers, sizeof answers, "%s>", x->answer_prefix);
    return nats_check(natsConnection_SubscribeSync(&x->commands, nats, COMMANDS_SUBJECT),
                      COMMANDS_SUBJECT, err) &&
           nats_check(natsConnection_SubscribeSync(&x->answers, nats, answers), answers, err) &&
           make_bucket(js, SANCTIONS_BUCKET, 0, err) &&
           make_bucket(js, NAMES_BUCKET, NAME_TTL_NS, err) &&
           watch_start(&x->sanctions, js, SANCTIONS_STREAM, SANCTIONS_PREFIX ">", 0, err) &&
           watch_start(&x->names, js, NAMES_STREAM, NAMES_PREFIX ">", 0, err);
}

/* For a failure that need not end the connection: one that the server answered with. */
static bool tolerate(struct exchange *x, natsStatus status, const char *doing, struct error *err)
{
    if (nats_check(status, doing, err))
        return true;
    if (status == NATS_TIMEOUT || natsConnection_IsClosed(x->connection.nats))
        return false;
    bus_report(x->bus, BUS_TROUBLE, err);
    return true;
}

static bool read_watch(struct exchange *x, struct watch *watch, entry_reader *translate,
                       struct error *err)
{
    for (size_t i = 0; i < TURN_MAX; i++) {
        struct stream_entry entry;

        if (!watch_next(watch, 0, &entry, err))
            return false;
        if (!entry.message)
            return true;
        translate(x->bus, &entry);
        natsMsg_Destroy(entry.message);
    }
    x->busy = true;
    return true;
}

/* Usually the watch is about to bring it, but it says nothing of a key that was purged. */
static bool fetch_ruling(struct exchange *x, const char *key, struct error *err)
{
    struct subject subject;
    natsMsg *message = NULL;
    natsStatus status;

    snprintf(subject.text, sizeof subject.text, SANCTIONS_PREFIX "%s", key);
    status = js_GetLastMsg(&message, x->connection.js, SANCTIONS_STREAM, subject.text, NULL, NULL);
    if (status == NATS_NOT_FOUND) {
        translate_absence(x->bus, key);
        return true;
    }
    if (status == NATS_OK) {
        struct stream_entry entry =
            stream_entry_of(message, natsMsg_GetSequence(message), natsMsg_GetTime(message));

        translate_ruling(x->bus, &entry);
        natsMsg_Destroy(message);
    }
    return tolerate(x, status, "cannot read " SANCTIONS_BUCKET, err);
}

/* A write that worked comes back through the watch, so only refusals matter here. */
static bool read_answer(struct exchange *x, const struct stream_entry *entry, struct error *err)
{
    json_t *answer = json_loadb(entry->data, entry->len, 0, NULL);
    const json_t *refusal = json_object_get(answer, "error");
    const char *why = json_string_value(json_object_get(refusal, "description"));
    bool ok = true;

    if (json_integer_value(json_object_get(refusal, "err_code")) == JSStreamWrongLastSequenceErr) {
        ok = fetch_ruling(x, entry->subject + strlen(x->answer_prefix), err);
    } else if (why) {
        error_set(err, "cannot write to " SANCTIONS_BUCKET ": %s", why);
        bus_report(x->bus, BUS_TROUBLE, err);
    }
    json_decref(answer);
    return ok;
}

static bool read_subscription(struct exchange *x, natsSubscription *subscription, struct error *err)
{
    for (size_t i = 0; i < TURN_MAX; i++) {
        natsMsg *message = NULL;
        natsStatus status = natsSubscription_NextMsg(&message, subscription, 0);
        struct stream_entry entry;
        bool ok = true;

        if (status == NATS_TIMEOUT)
            return true;
        if (!nats_check(status, "cannot read", err))
            return false;
        entry = stream_entry_of(message, 0, 0);
        if (subscription == x->commands)
            translate_command(x->bus, &entry);
        else
            ok = read_answer(x, &entry, err);
        natsMsg_Destroy(message);
        if (!ok)
            return false;
    }
    x->busy = true;
    return true;
}

static bool read_all(struct exchange *x, struct error *err)
{
    if (!read_watch(x, &x->sanctions, translate_ruling, err) ||
        !read_watch(x, &x->names, translate_claim, err) ||
        !read_subscription(x, x->commands, err) || !read_subscription(x, x->answers, err))
        return false;
    if (!x->loaded && x->sanctions.caught_up && x->names.caught_up) {
        x->loaded = true;
        bus_deliver(x->bus, &(struct bus_item){ .kind = BUS_LOADED });
    }
    return true;
}

static bool send_outbox(struct exchange *x, struct error *err)
{
    struct bus_item item;

    for (size_t i = 0; i < BUS_OUTBOX_MAX && queue_pop(x->bus->outbox, &item); i++)
        if (!nats_check(translate_out(x->bus, x->connection.nats, x->answer_prefix, &item),
                        "cannot write", err))
            return false;
    return true;
}

static bool send_purge(struct exchange *x, struct error *err)
{
    struct subject subject;
    struct bus_item item;
    jsOptions options;

    if (!queue_pop(x->bus->purges, &item))
        return true;
    subject = ruling_subject(x->bus, SANCTIONS_PREFIX, &item.ruling.sanction);
    jsOptions_Init(&options);
    options.Stream.Purge.Subject = subject.text;
    options.Stream.Purge.Sequence = item.revision + 1;
    return tolerate(x, js_PurgeStream(x->connection.js, SANCTIONS_STREAM, &options, NULL),
                    "cannot remove what has run out from " SANCTIONS_BUCKET, err);
}

static bool send_inputs(struct exchange *x, struct error *err)
{
    natsStatus status;

    if (!x->has_stream)
        return true;
    status = recorder_send(&x->bus->recorder, &x->connection);
    x->has_stream = status == NATS_OK;
    x->busy |= recorder_is_behind(&x->bus->recorder);
    return status == NATS_NO_RESPONDERS || tolerate(x, status, "cannot record inputs", err);
}

/* Also what notices a server that is frozen. Bans must not depend on there being room for inputs.
 */
static bool check(struct exchange *x, struct error *err)
{
    if (!watch_check(&x->sanctions, err) || !watch_check(&x->names, err))
        return false;
    if (x->bus->records_inputs && !x->has_stream) {
        x->has_stream = recorder_prepare(&x->connection, err);
        if (!x->has_stream)
            bus_report(x->bus, BUS_TROUBLE, err);
    }
    return true;
}

static bool take_turn(struct exchange *x, struct error *err)
{
    uint64_t now_ns = clock_now_ns();
    bool was_busy = x->busy;

    x->busy = false;
    if (now_ns >= x->check_ns) {
        x->check_ns = now_ns + CHECK_EVERY_NS;
        if (!check(x, err))
            return false;
    }
    if (!send_outbox(x, err) || !read_all(x, err))
        return false;
    if (!was_busy && now_ns < x->record_ns)
        return true;
    x->record_ns = now_ns + TICK_MS * NS_PER_MS;
    return send_inputs(x, err) && (x->busy || send_purge(x, err));
}

static bool serve(struct exchange *x, struct error *err)
{
    struct bus *bus = x->bus;

    bus_deliver(bus, &(struct bus_item){ .kind = BUS_CONNECTED });
    while (!bus->stopping) {
        if (!take_turn(x, err))
            return false;
        /* Until the buckets are loaded, the start may be waiting. */
        poll(&(struct pollfd){ .fd = queue_fd(bus->outbox), .events = POLLIN }, 1,
             x->busy     ? 0
             : x->loaded ? TICK_MS
                         : 1);
    }
    if (send_outbox(x, err) && send_inputs(x, err))
        natsConnection_FlushTimeout(x->connection.nats, LAST_FLUSH_MS);
    return true;
}

bool exchange_run(struct bus *bus, struct error *err)
{
    struct exchange x = { .bus = bus };
    bool ok =
        connection_open(&x.connection, &bus->target, err) && subscribe(&x, err) && serve(&x, err);

    /* First, so that nothing below tries to tell a server that may be frozen. */
    natsConnection_Close(x.connection.nats);
    watch_stop(&x.sanctions);
    watch_stop(&x.names);
    natsSubscription_Destroy(x.commands);
    natsSubscription_Destroy(x.answers);
    connection_close(&x.connection);
    return ok;
}
