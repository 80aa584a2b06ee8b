#include "services/admin/events.h"

#include "base/clock.h"
#include "base/json_writer.h"
#include "base/loop.h"
#include "games/dissector.h"
#include "services/admin/lookup.h"
#include "services/admin/sanctions.h"
#include "services/admin/session_tap.h"
#include "services/admin/upgrade.h"

#include <stdlib.h>
#include <string.h>

enum {
    STREAMS_MAX = 32,
    BACKLOG_MAX = 1 << 20,
    KEEP_ALIVE_S = 15,
    /* A sanction with every byte of its texts escaped, or a datagram's longest message. */
    FRAME_MAX = 32 * 1024,
};

struct stream {
    struct list node;
    struct admin *admin;
    struct http_call *call;
    char route[ROUTE_NAME_MAX + 1]; /* Empty for all. */
    struct session_tap *session_tap;
};

static void begin_frame(struct writer *w, const char *name)
{
    writer_printf(w, "event: %s\ndata: ", name);
    json_write_begin(w);
    json_write_text(w, "event", name);
}

static void begin_event(struct writer *w, const char *name, int64_t at_ms)
{
    begin_frame(w, name);
    json_write_fixed(w, "time", (uint64_t)at_ms, 3);
}

static void end_event(struct writer *w)
{
    json_write_end(w);
    writer_text(w, "\n\n");
}

static void write_skipped(struct writer *w, uint64_t count)
{
    begin_event(w, "skipped", clock_unix_ms());
    json_write_count(w, "count", count);
    end_event(w);
}

/* `route` is empty for what concerns them all. */
static void broadcast(struct admin *admin, const char *route, const struct writer *w)
{
    LIST_EACH_OF (struct stream, stream, &admin->streams, node)
        if (!route[0] || !stream->route[0] || strcmp(stream->route, route) == 0)
            http_stream_write(stream->call, w->data, w->len);
}

static void tell_of_lost_events(struct admin *admin)
{
    uint64_t lost = queue_refused(relay_events(control_relay(admin->control)));
    char frame[128];
    struct writer w = writer_of(frame, sizeof frame);

    if (lost == admin->events_lost)
        return;
    write_skipped(&w, lost - admin->events_lost);
    broadcast(admin, "", &w);
    admin->events_lost = lost;
}

static void tell_of_route(struct admin *admin, const struct route *route, const char *name)
{
    char frame[FRAME_MAX];
    struct writer w = writer_of(frame, sizeof frame);

    begin_event(&w, name, clock_unix_ms());
    json_write_text(&w, "route", route_spec_of(route)->name);
    end_event(&w);
    broadcast(admin, route_spec_of(route)->name, &w);
}

/* Looked up, not reported: with one port of a range closed, any datagram can change it. */
static void review_health(struct admin *admin)
{
    struct relay *relay = control_relay(admin->control);

    for (struct route *route = NULL; (route = relay_next_route(relay, route));) {
        struct route_note *note = admin_note(admin, route_id(route));
        struct route_info info;

        if (!note)
            continue;
        route_read(route, &info);
        if (info.health != note->announced && info.health != HEALTH_UNKNOWN)
            tell_of_route(admin, route, info.health == HEALTH_UP ? "server_up" : "server_down");
        note->announced = info.health;
        route_info_fini(&info);
    }
}

static void on_event(struct watcher *watcher, const struct relay_event *event)
{
    static const struct {
        const char *name;
        const char *text_key;
    } kinds[] = {
        [EVENT_SESSION_OPENED] = { "session_opened" },
        [EVENT_SESSION_CLOSED] = { "session_closed", "reason" },
        [EVENT_SESSION_NAMED] = { "session_named", "name" },
        [EVENT_REDIRECT] = { "redirect", "destination" },
        [EVENT_BACKEND] = { "backend", "health" },
    };
    struct admin *admin = CONTAINER_OF(watcher, struct admin, watcher);
    char frame[FRAME_MAX];
    struct writer w = writer_of(frame, sizeof frame);

    tell_of_lost_events(admin);
    if (event->kind >= ARRAY_LEN(kinds) || !kinds[event->kind].name)
        return;
    begin_event(&w, kinds[event->kind].name, event->at_ms);
    json_write_text(&w, "route", event->route);
    if (event->session_id) {
        json_write_count(&w, "session", event->session_id);
        json_write_addr(&w, "client", &event->client);
    }
    if (kinds[event->kind].text_key)
        json_write_text(&w, kinds[event->kind].text_key, event->text);
    if (event->kind == EVENT_BACKEND)
        json_write_addr(&w, "server", &event->server);
    if (event->kind == EVENT_REDIRECT)
        json_write_count(&w, "port", event->port);
    end_event(&w);
    broadcast(admin, event->route, &w);
}

static void on_sanction(struct watcher *watcher, const struct sanction *sanction,
                        enum sanction_change change)
{
    static const char *const names[] = {
        [SANCTION_MADE] = "sanction_made",
        [SANCTION_LIFTED] = "sanction_lifted",
        [SANCTION_EXPIRED] = "sanction_expired",
    };
    struct admin *admin = CONTAINER_OF(watcher, struct admin, watcher);
    char frame[FRAME_MAX];
    struct writer w = writer_of(frame, sizeof frame);
    json_t *value;
    char *text;

    if (admin->stream_count == 0)
        return;
    value = admin_sanction_json(sanction);
    text = json_dumps(value, JSON_COMPACT);
    begin_event(&w, names[change], clock_unix_ms());
    json_write_key(&w, "sanction");
    writer_text(&w, text);
    end_event(&w);
    broadcast(admin, sanction->route, &w);
    free(text);
    json_decref(value);
}

static void on_route(struct watcher *watcher, struct route *route, enum route_change change)
{
    static const char *const names[] = {
        [ROUTE_STARTED] = "route_started",
        [ROUTE_CHANGED] = "route_changed",
        [ROUTE_STOPPING] = "route_stopped",
    };
    struct admin *admin = CONTAINER_OF(watcher, struct admin, watcher);
    struct route_note *note = admin_note(admin, route_id(route));

    if (change == ROUTE_STARTED && admin->note_count < ROUTES_MAX) {
        admin->notes[admin->note_count++] = (struct route_note){ .id = route_id(route) };
    } else if (change == ROUTE_STOPPING && note) {
        json_decref(note->request);
        *note = admin->notes[--admin->note_count];
    }
    tell_of_route(admin, route, names[change]);
}

static void on_upgrade(struct watcher *watcher, const struct upgrade_result *result)
{
    admin_tell_of_upgrade(CONTAINER_OF(watcher, struct admin, watcher), result);
}

static void on_messages_skipped(void *arg, uint64_t count)
{
    struct stream *stream = arg;
    char frame[128];
    struct writer w = writer_of(frame, sizeof frame);

    stream->admin->messages_lost += count;
    write_skipped(&w, count);
    http_stream_write(stream->call, frame, w.len);
}

static void on_message(void *arg, const char *json, size_t len)
{
    struct stream *stream = arg;
    char frame[FRAME_MAX];
    struct writer w = writer_of(frame, sizeof frame);

    /* The message's members follow ours, in place of its opening brace. */
    begin_frame(&w, "message");
    writer_u8(&w, ',');
    writer_bytes(&w, json + 1, len - 1);
    writer_u8(&w, '\n');
    if (w.full)
        on_messages_skipped(stream, 1);
    else
        http_stream_write(stream->call, frame, w.len);
}

/* Session events cost the workers a wake-up each, so they are asked for only while one is read. */
static void count_streams(struct admin *admin, size_t count)
{
    admin->stream_count = count;
    if (admin->watcher.wants_sessions == (count > 0))
        return;
    control_unwatch(admin->control, &admin->watcher);
    admin->watcher.wants_sessions = count > 0;
    control_watch(admin->control, &admin->watcher);
}

static void end_stream(void *arg)
{
    struct stream *stream = arg;

    list_remove(&stream->node);
    count_streams(stream->admin, stream->admin->stream_count - 1);
    session_tap_free(stream->session_tap);
    http_stream_end(stream->call);
    free(stream);
}

static bool read_names(struct http_call *call, const char *field, const char **names)
{
    struct error err;

    *names = http_query(call, field);
    return !*names || message_list_check(*names, &err) ||
           http_fail_field(call, 400, field, "%s: %s", field, err.text);
}

static bool follow_session(struct stream *stream)
{
    struct session_tap_settings settings = { .message = on_message,
                                             .skipped = on_messages_skipped,
                                             .arg = stream };
    struct http_call *call = stream->call;
    const char *session = http_query(call, "session");
    struct session_list found;
    struct error err;
    uint64_t id;

    if (!session)
        return true;
    if (!read_names(call, "only", &settings.only) || !read_names(call, "hide", &settings.hide) ||
        !admin_parse_id(call, session, "session", &id) ||
        !admin_find_session(stream->admin, call, id, "session", &found))
        return false;
    stream->session_tap = session_tap_new(stream->admin->control, &found.items[0], &settings, &err);
    session_list_fini(&found);
    return stream->session_tap || http_fail(call, 503, "%s", err.text);
}

void admin_stream_events(struct http_call *call, void *arg)
{
    static const char greeting[] = ": midlane " MIDLANE_VERSION "\n\n";
    struct admin *admin = arg;
    struct selector filter;
    struct stream *stream;

    if (!admin_read_filter(admin, call, &filter))
        return;
    if (admin->stream_count == STREAMS_MAX) {
        http_fail(call, 503, "%d event streams are open already (close one)", STREAMS_MAX);
        return;
    }
    stream = malloc(sizeof *stream);
    if (!stream) {
        http_fail(call, 500, "out of memory");
        return;
    }
    *stream = (struct stream){ .admin = admin, .call = call };
    memcpy(stream->route, filter.route, sizeof stream->route);
    if (!follow_session(stream)) {
        free(stream);
        return;
    }
    /* What happened before it came is no news to this reader. */
    tell_of_lost_events(admin);
    review_health(admin);
    list_append(&admin->streams, &stream->node);
    count_streams(admin, admin->stream_count + 1);
    /* Asks a web server in front to pass each event on as it comes. */
    http_set_header(call, "X-Accel-Buffering", "no");
    if (http_stream_start(call, "text/event-stream", BACKLOG_MAX, end_stream, stream))
        http_stream_write(call, greeting, strlen(greeting));
    else
        end_stream(stream);
}

static void on_tick(LOOP_ARG)
{
    static const char comment[] = ": keep-alive\n\n";
    struct admin *admin = arg;

    if (admin->stream_count == 0)
        return;
    review_health(admin);
    if (++admin->ticks % KEEP_ALIVE_S != 0)
        return;
    LIST_EACH_OF (struct stream, stream, &admin->streams, node)
        http_stream_write(stream->call, comment, strlen(comment));
}

void events_open(struct admin *admin)
{
    list_init(&admin->streams);
    admin->watcher = (struct watcher){
        .event = on_event, .sanction = on_sanction, .route = on_route, .upgrade = on_upgrade
    };
    control_watch(admin->control, &admin->watcher);
    admin->ticker = event_new(control_base(admin->control), -1, EV_PERSIST, on_tick, admin);
    event_add(admin->ticker, &(struct timeval){ .tv_sec = 1 });
}

void events_close(struct admin *admin)
{
    LIST_EACH_OF (struct stream, stream, &admin->streams, node)
        end_stream(stream);
    control_unwatch(admin->control, &admin->watcher);
    event_free(admin->ticker);
}
