#include "store/nats/inputs.h"

#include "base/clock.h"
#include "base/log.h"
#include "store/bus_format.h"
#include "store/nats/watch.h"

enum { PAUSE_AFTER_MS = 50, PAUSES_PER_CHECK = 20 };

static bool find_end(jsCtx *js, uint64_t *last_revision, struct error *err)
{
    jsStreamInfo *info = NULL;
    natsStatus status = js_GetStreamInfo(&info, js, INPUTS_STREAM, NULL, NULL);

    if (status == NATS_NOT_FOUND)
        return error_set(err, "there is no stream " INPUTS_STREAM
                              " (a midlane run with --nats makes it)");
    if (!nats_check_api(status, INPUTS_STREAM, err))
        return false;
    *last_revision = info->State.LastSeq;
    jsStreamInfo_Destroy(info);
    return true;
}

static bool start(struct watch *watch, jsCtx *js, const struct inputs_query *query,
                  struct error *err)
{
    char subject[BUS_KEY_MAX + 1];
    struct writer w = writer_of(subject, sizeof subject);
    uint64_t now_ns = clock_unix_ns();

    writer_text(&w, INPUTS_PREFIX);
    if (query->instance)
        bus_write_token(&w, query->instance);
    writer_text(&w, query->instance ? "." : "*.");
    if (query->port)
        bus_write_client_token(&w, &(struct addr){ query->range.first, query->port });
    else
        writer_u8(&w, '*');
    return watch_start(watch, js, INPUTS_STREAM, writer_finish(&w),
                       query->since_ns && query->since_ns < now_ns ? now_ns - query->since_ns : 0,
                       err);
}

static bool hand_over(const struct inputs_query *query, const struct inputs_sink *sink,
                      const struct stream_entry *entry)
{
    struct addr client;
    struct error why;
    json_t *input;
    bool go_on = true;

    if (entry->expired)
        return true;
    input = bus_read_input(entry->data, entry->len, &client, &why);
    if (!input)
        log_warn("NATS entry skipped", FIELD_TEXT("subject", entry->subject),
                 FIELD_TEXT("error", why.text));
    else if (!query->has_range || span_contains(&query->range, &client.ip))
        go_on = sink->input(sink->arg, input, entry->time_ms);
    json_decref(input);
    return go_on;
}

static bool read_stream(struct watch *watch, uint64_t last_revision,
                        const struct inputs_query *query, const struct inputs_sink *sink,
                        struct error *err)
{
    size_t pauses = 0;

    for (bool go_on = true; go_on && (query->follow || !watch->caught_up);) {
        struct stream_entry entry;

        if (!watch_next(watch, 0, &entry, err))
            return false;
        if (!entry.message && !sink->pause(sink->arg))
            break;
        if (!entry.message && !watch_next(watch, PAUSE_AFTER_MS, &entry, err))
            return false;
        if (!entry.message) {
            if (++pauses % PAUSES_PER_CHECK == 0 && !watch_check(watch, 0, err))
                return false;
            continue;
        }
        go_on =
            (query->follow || entry.revision <= last_revision) && hand_over(query, sink, &entry);
        natsMsg_Destroy(entry.message);
    }
    return true;
}

bool inputs_read(const struct inputs_query *query, const struct inputs_sink *sink,
                 struct error *err)
{
    struct nats_connection connection = { 0 };
    struct watch watch = { 0 };
    struct nats_target target;
    uint64_t last_revision = 0;
    bool ok = nats_target_init(&target, query->url, "midlane inputs", err);

    if (ok) {
        ok = connection_open(&connection, &target, err) &&
             find_end(connection.js, &last_revision, err) &&
             start(&watch, connection.js, query, err) &&
             read_stream(&watch, last_revision, query, sink, err);
        if (!ok)
            error_prefix(err, "%s: ", target.shown);
    }
    watch_stop(&watch);
    connection_close(&connection);
    nats_target_fini(&target);
    return ok;
}
