#include "store/nats/exchange.h"

#include "base/clock.h"
#include "store/nats/history_stream.h"
#include "store/nats/recorder.h"
#include "store/nats/survey.h"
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
    /* A cluster's "wrong last sequence" while another write to the key is under way. */
    WRITE_UNDER_WAY_ERR = 10164,
};

#define CHECK_EVERY_NS (2 * NS_PER_S)

struct exchange {
    struct bus *bus;
    struct nats_connection connection;
    struct watch sanctions;
    struct watch names;
    struct survey sanctions_survey;
    struct survey names_survey;
    struct side_thread recorder;
    struct side_thread history;
    natsSubscription *commands;
    natsSubscription *notices;
    natsSubscription *answers;
    char answer_prefix[sizeof "_INBOX.0123456789abcdef."];
    bool loaded;
    bool busy; /* Something was left for the next turn. */
    uint64_t check_ns;
    uint64_t purge_ns;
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
        config.Replicas = NATS_REPLICAS;
        /* Only the server knows how many nodes have room, and it tells by refusing. */
        do
            status = js_CreateKeyValue(&bucket, js, &config);
        while (status == NATS_ERR && --config.Replicas > 0);
    }
    kvStore_Destroy(bucket);
    return nats_check_api(status, name, err);
}

static bool subscribe(struct exchange *x, struct error *err)
{
    natsConnection *nats = x->connection.nats;
    jsCtx *js = x->connection.js;
    char answers[sizeof x->answer_prefix + 1];

    snprintf(x->answer_prefix, sizeof x->answer_prefix, "_INBOX.%016" PRIx64 ".", x->bus->self.run);
    snprintf(answers, sizeof answers, "%s>", x->answer_prefix);
    x->sanctions_survey = (struct survey){ x->bus, nats, x->answer_prefix, SANCTIONS_BUCKET };
    x->names_survey = (struct survey){ x->bus, nats, x->answer_prefix, NAMES_BUCKET };
    return nats_check(natsConnection_SubscribeSync(&x->commands, nats, COMMANDS_SUBJECT),
                      COMMANDS_SUBJECT, err) &&
           nats_check(natsConnection_SubscribeSync(&x->notices, nats, NOTICES_SUBJECT),
                      NOTICES_SUBJECT, err) &&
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
static bool fetch_sanction_version(struct exchange *x, const char *key, struct error *err)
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

        translate_sanction_version(x->bus, &entry);
        natsMsg_Destroy(message);
    }
    return tolerate(x, status, "cannot read " SANCTIONS_BUCKET, err);
}

/* A write that worked comes back through the watch, so only refusals matter here. */
static bool read_write_answer(struct exchange *x, const char *key, const json_t *answer,
                              struct error *err)
{
    const json_t *refusal = json_object_get(answer, "error");
    const char *why = json_string_value(json_object_get(refusal, "description"));
    json_int_t code = json_integer_value(json_object_get(refusal, "err_code"));

    if (code == JSStreamWrongLastSequenceErr || code == WRITE_UNDER_WAY_ERR)
        return fetch_sanction_version(x, key, err);
    if (why) {
        error_set(err, "cannot write to " SANCTIONS_BUCKET ": %s", why);
        bus_report(x->bus, BUS_TROUBLE, err);
    }
    return true;
}

static bool read_answer(struct exchange *x, const struct stream_entry *entry, struct error *err)
{
    const char *topic = entry->subject + strlen(x->answer_prefix);
    json_auto_t *answer = json_loadb(entry->data, entry->len, 0, NULL);

    return survey_read(&x->sanctions_survey, topic, answer) ||
           survey_read(&x->names_survey, topic, answer) || read_write_answer(x, topic, answer, err);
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
        else if (subscription == x->notices)
            translate_notice(x->bus, &entry);
        else
            ok = read_answer(x, &entry, err);
        natsMsg_Destroy(message);
        if (!ok)
            return false;
    }
    x->busy = true;
    return true;
}

static void deliver_surveys(struct exchange *x)
{
    struct survey *sanctions = &x->sanctions_survey;

    /* Any sooner, an entry that was only replaced would look purged. */
    if (sanctions->shrank && x->sanctions.revision >= sanctions->extent.last) {
        sanctions->shrank = false;
        bus_deliver(x->bus, &(struct bus_item){ .kind = BUS_EXTENT, .extent = sanctions->extent });
    }
    if (x->names_survey.emptied) {
        x->names_survey.emptied = false;
        bus_deliver(x->bus, &(struct bus_item){ .kind = BUS_NAMES_LOST });
    }
}

/* Whoever waited for the start may count on the inputs stream. A reconnection does not wait. */
static bool has_loaded(const struct exchange *x)
{
    return x->sanctions.caught_up && x->names.caught_up &&
           (x->bus->ever_loaded || !x->recorder.running || x->recorder.has_tried);
}

static bool read_all(struct exchange *x, struct error *err)
{
    if (!read_watch(x, &x->sanctions, translate_sanction_version, err) ||
        !read_watch(x, &x->names, translate_claim, err) ||
        !read_subscription(x, x->commands, err) || !read_subscription(x, x->notices, err) ||
        !read_subscription(x, x->answers, err))
        return false;
    deliver_surveys(x);
    if (!x->loaded && has_loaded(x)) {
        x->loaded = x->bus->ever_loaded = true;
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
    subject = sanction_version_subject(x->bus, SANCTIONS_PREFIX, &item.version.sanction);
    jsOptions_Init(&options);
    options.Stream.Purge.Subject = subject.text;
    options.Stream.Purge.Sequence = item.revision + 1;
    return tolerate(x, js_PurgeStream(x->connection.js, SANCTIONS_STREAM, &options, NULL),
                    "cannot remove what has run out from " SANCTIONS_BUCKET, err);
}

/* Also what notices a server that is frozen. */
static bool check(struct exchange *x, struct error *err)
{
    connection_learn(&x->connection, &x->bus->target);
    return watch_check(&x->sanctions, x->sanctions_survey.extent.last, err) &&
           watch_check(&x->names, 0, err) &&
           nats_check(survey_ask(&x->sanctions_survey), "cannot write", err) &&
           nats_check(survey_ask(&x->names_survey), "cannot write", err);
}

static bool take_turn(struct exchange *x, struct error *err)
{
    uint64_t now_ns = clock_now_ns();

    if (x->bus->reload)
        return error_set(err, "entries were purged from " SANCTIONS_BUCKET);
    x->busy = false;
    if (now_ns >= x->check_ns) {
        x->check_ns = now_ns + CHECK_EVERY_NS;
        if (!check(x, err))
            return false;
    }
    if (!send_outbox(x, err) || !read_all(x, err))
        return false;
    if (x->busy || now_ns < x->purge_ns)
        return true;
    x->purge_ns = now_ns + TICK_MS * NS_PER_MS;
    return send_purge(x, err);
}

static bool serve(struct exchange *x, struct error *err)
{
    struct bus *bus = x->bus;

    if ((bus->records_inputs && !side_thread_start(&x->recorder, "nats inputs", err)) ||
        (bus->history_keep_ms && !side_thread_start(&x->history, "nats history", err)))
        return false;
    bus->reload = false;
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
    if (send_outbox(x, err))
        natsConnection_FlushTimeout(x->connection.nats, LAST_FLUSH_MS);
    side_thread_stop(&x->recorder);
    side_thread_stop(&x->history);
    return true;
}

bool exchange_run(struct bus *bus, struct error *err)
{
    struct exchange x = { .bus = bus,
                          .recorder = { bus, &x.connection, recorder_serve },
                          .history = { bus, &x.connection, history_stream_serve } };
    bool ok =
        connection_open(&x.connection, &bus->target, err) && subscribe(&x, err) && serve(&x, err);

    /* First, so that nothing below tries to tell a server that may be frozen. */
    natsConnection_Close(x.connection.nats);
    side_thread_stop(&x.recorder);
    side_thread_stop(&x.history);
    watch_stop(&x.sanctions);
    watch_stop(&x.names);
    natsSubscription_Destroy(x.commands);
    natsSubscription_Destroy(x.notices);
    natsSubscription_Destroy(x.answers);
    connection_close(&x.connection);
    return ok;
}
