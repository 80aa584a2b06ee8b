#include "control/core.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "control/dns.h"
#include "control/moves.h"
#include "control/routes.h"
#include "relay/keep.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SERVER_REFRESH_TICKS = 5,
    RETRY_TICKS = 2,
    EVENTS_PER_TURN = 256,
    REAP_INTERVAL_US = 100000
};
/* By time, since a command may wait for the disk or go through every ban. */
#define REQUESTS_TURN_NS (5 * NS_PER_MS)

static void want_session_events(struct control *control)
{
    bool wanted = false;

    LIST_EACH_OF (struct watcher, watcher, &control->watchers, node)
        wanted |= watcher->wants_sessions;
    relay_want_session_events(control->relay, wanted);
}

void control_watch(struct control *control, struct watcher *watcher)
{
    list_append(&control->watchers, &watcher->node);
    want_session_events(control);
}

void control_unwatch(struct control *control, struct watcher *watcher)
{
    list_remove(&watcher->node);
    want_session_events(control);
}

void control_announce_route(struct control *control, struct route *route, enum route_change change)
{
    LIST_EACH_OF (struct watcher, watcher, &control->watchers, node)
        if (watcher->route)
            watcher->route(watcher, route, change);
}

void control_announce_step(struct control *control, struct route *route,
                           const struct scenario_step *step)
{
    LIST_EACH_OF (struct watcher, watcher, &control->watchers, node)
        if (watcher->step)
            watcher->step(watcher, route, step);
}

void control_announce_upgrade(struct control *control, const struct upgrade_result *result)
{
    LIST_EACH_OF (struct watcher, watcher, &control->watchers, node)
        if (watcher->upgrade)
            watcher->upgrade(watcher, result);
}

static void on_sanction(void *arg, const struct sanction *sanction, enum sanction_change change)
{
    struct control *control = arg;

    if (!control->importing)
        commands_enforce(control, sanction, change);
    LIST_EACH_OF (struct watcher, watcher, &control->watchers, node)
        if (watcher->sanction)
            watcher->sanction(watcher, sanction, change);
}

static void on_name_lost(void *arg, uint64_t session_id)
{
    relay_order(((struct control *)arg)->relay, &(struct selector){ .session_id = session_id },
                &(struct order){ .kind = ORDER_RENAME, .reason = "" });
}

static void on_shared_command(void *arg, const struct command *command)
{
    commands_take_shared(arg, command);
}

static void on_notice(void *arg, const struct notice *notice)
{
    inquiries_take_notice(arg, notice);
}

static void record_input(void *store, const struct player_input *input)
{
    store_record_input(store, input);
}

static void take_events(struct control *control)
{
    struct relay_event event;

    for (int i = 0; i < EVENTS_PER_TURN && queue_pop(relay_events(control->relay), &event); i++) {
        if (event.kind == EVENT_SERVER_UP || event.kind == EVENT_SERVER_DOWN)
            moves_on_probe(control, event.route_id, event.kind == EVENT_SERVER_UP);
        LIST_EACH_OF (struct watcher, watcher, &control->watchers, node)
            if (watcher->event)
                watcher->event(watcher, &event);
    }
}

/* Names the session by number, since it may be gone by the time the result is there. */
struct requester {
    struct control *control;
    uint64_t route_id;
    uint64_t session_id;
};

static void reply_to_session(void *arg, const struct command *command,
                             const struct command_result *result)
{
    struct requester *requester = arg;
    struct route *route = relay_route_by_id(requester->control->relay, requester->route_id);

    if (route)
        route_reply(route, requester->session_id, command, result);
    free(requester);
}

static void submit_request(struct control *control, const struct relay_request *request)
{
    struct requester *requester = malloc(sizeof *requester);
    struct route *route = relay_route_by_id(control->relay, request->route_id);
    struct command_result failure = { .status = COMMAND_FAILED };

    if (requester) {
        *requester = (struct requester){ control, request->route_id, request->session_id };
        commands_submit(control, &request->command, reply_to_session, requester);
    } else if (route) {
        error_no_memory(&failure.error);
        route_reply(route, request->session_id, &request->command, &failure);
    }
}

static void serve_request(struct control *control, const struct relay_request *request)
{
    if (request->kind == REQUEST_COMMAND)
        submit_request(control, request);
    else if (request->kind == REQUEST_POST)
        posts_serve(&control->posts, request);
    else if (!control->quitting)
        dns_serve(control, request);
}

static void take_requests(struct control *control)
{
    uint64_t limit_ns = clock_now_ns() + REQUESTS_TURN_NS;
    struct relay_request request;

    while (queue_pop(relay_requests(control->relay), &request)) {
        serve_request(control, &request);
        if (clock_now_ns() >= limit_ns)
            break;
    }
}

/* Only those that are there already, so that a busy console cannot put a stop off. */
static void take_last_requests(struct control *control)
{
    struct queue *requests = relay_requests(control->relay);
    struct relay_request request;

    for (size_t left = queue_depth(requests); left > 0 && queue_pop(requests, &request); left--)
        serve_request(control, &request);
}

void control_take_queued(struct control *control)
{
    take_last_requests(control);
    for (size_t left = queue_depth(relay_events(control->relay)); left > 0;
         left -= MIN(left, EVENTS_PER_TURN))
        take_events(control);
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
    struct control *control = arg;

    (void)what;
    if (fd == queue_fd(relay_events(control->relay)))
        take_events(control);
    else if (fd == queue_fd(relay_requests(control->relay)))
        take_requests(control);
    else
        store_poll(control->store);
}

static void on_tick(LOOP_ARG)
{
    struct control *control = arg;

    store_poll(control->store);
    moves_expire(control, false);
    inquiries_tick(control);
    if (++control->ticks % SERVER_REFRESH_TICKS == 0)
        dns_refresh_servers(control);
    if (control->ticks % RETRY_TICKS == 0)
        control_retry_routes(control);
}

static void on_reaper(LOOP_ARG)
{
    struct control *control = arg;

    if (relay_reap(control->relay))
        control_reap_soon(control);
}

void control_reap_soon(struct control *control)
{
    if (!evtimer_pending(control->reaper, NULL))
        evtimer_add(control->reaper, &(struct timeval){ .tv_usec = REAP_INTERVAL_US });
}

static bool add_events(struct control *control)
{
    const int fds[] = { queue_fd(relay_events(control->relay)),
                        queue_fd(relay_requests(control->relay)), store_fd(control->store) };
    struct event **event = control->events;

    control->reaper = evtimer_new(control->base, on_reaper, control);
    if (checkpoint_is_check(control->checkpoint))
        return true;
    for (size_t i = 0; i < ARRAY_LEN(fds); i++, event++) {
        if (fds[i] < 0)
            continue;
        *event = event_new(control->base, fds[i], EV_READ | EV_PERSIST, on_readable, control);
        if (event_add(*event, NULL) != 0)
            return false;
    }
    *event = event_new(control->base, -1, EV_PERSIST, on_tick, control);
    return event_add(*event, &(struct timeval){ .tv_sec = 1 }) == 0;
}

static void on_libevent_log(int severity, const char *message)
{
    /* libevent exits right after an error, before the log's thread would have written it. */
    if (severity >= EVENT_LOG_ERR)
        fprintf(stderr, "midlane: the event loop failed: %s\n", message);
    else
        log_debug("event loop", FIELD_TEXT("detail", message));
}

/* Without the precise timer, libevent reads a coarse clock and its timers are 4 ms off. */
static struct event_base *new_base(void)
{
    struct event_config *settings = event_config_new();
    struct event_base *base;

    event_set_log_callback(on_libevent_log);
    event_config_set_flag(settings, EVENT_BASE_FLAG_PRECISE_TIMER);
    base = event_base_new_with_config(settings);
    event_config_free(settings);
    return base;
}

static bool equip(struct control *control, struct error *err)
{
    const struct config *config = control->config;
    const struct store_settings storage = { .state_dir = config->state_dir,
                                            .state_dir_lazy = config->state_dir_lazy,
                                            .nats_url = config->nats_url,
                                            .instance = config->instance,
                                            .record_inputs = config->record_inputs,
                                            .history_days = config->history_days,
                                            .checkpoint = control->checkpoint };
    const struct store_hooks hooks = { control, on_sanction, on_name_lost, on_shared_command,
                                       .notice = on_notice };

    control->base = new_base();
    if (!control->base)
        return error_errno(err, "cannot start the event loop");
    resolver_init(&control->resolver, control->base);
    control->store = store_new(&storage, &hooks, err);
    if (!control->store)
        return false;
    control->relay = relay_new(
        &(struct engine_settings){
            .netem_max_bytes = (size_t)MIN(config->netem_max_bytes, SIZE_MAX),
            .netem_precise = config->netem_precise,
            .log_payload = config->log_payload,
            .sanctions = store_sanctions(control->store),
            .names = store_names(control->store),
            .record_input = store_records_inputs(control->store) ? record_input : NULL,
            .arg = control->store,
        },
        config->workers, err);
    posts_init(&control->posts, control->relay, &control->resolver);
    if (control->relay && checkpoint_is_check(control->checkpoint))
        relay_rehearse(control->relay);
    return control->relay && (add_events(control) || error_no_memory(err));
}

struct control *control_new(struct config *config, struct checkpoint *checkpoint, struct error *err)
{
    struct control *control = calloc_or_error(sizeof *control, err);

    if (!control) {
        config_free(config);
        return NULL;
    }
    control->config = control->first_config = config;
    control->checkpoint = checkpoint;
    list_init(&control->watchers);
    list_init(&control->moves);
    inquiries_init(&control->inquiries);
    list_init(&control->refreshes);
    if (equip(control, err))
        return control;
    control_free(control);
    return NULL;
}

void control_run(struct control *control)
{
    inquiries_tick(control);
    while (!control->quitting && event_base_loop(control->base, EVLOOP_ONCE) == 0)
        continue;
}

void control_quit(struct control *control)
{
    control->quitting = true;
    event_base_loopbreak(control->base);
}

bool control_is_quitting(const struct control *control)
{
    return control->quitting;
}

void control_fail_at_exit(struct control *control, const struct error *err)
{
    if (!control->failure.text[0])
        control->failure = *err;
}

bool control_succeeded(const struct control *control, struct error *err)
{
    *err = control->failure;
    return !err->text[0];
}

void control_stop(struct control *control)
{
    control->quitting = true;
    posts_hold(&control->posts);
    resolver_stop(&control->resolver);
    /* What staff asked for a moment ago is carried out, not lost. */
    inquiries_stop(control);
    take_last_requests(control);
    moves_expire(control, true);
    relay_stop(control->relay);
    /* The workers took commands until their sessions ended. */
    control_take_queued(control);
    posts_finish(&control->posts);
}

void control_free(struct control *control)
{
    if (!control)
        return;
    for (size_t i = 0; i < CONTROL_EVENTS; i++)
        loop_drop(&control->events[i]);
    loop_drop(&control->reaper);
    dns_forget(control);
    relay_free(control->relay);
    store_free(control->store);
    if (control->base)
        event_base_free(control->base);
    if (control->config != control->first_config)
        config_free(control->config);
    config_free(control->first_config);
    free(control->kept_waits);
    free(control);
}

struct event_base *control_base(struct control *control)
{
    return control->base;
}

struct relay *control_relay(struct control *control)
{
    return control->relay;
}

struct resolver *control_resolver(struct control *control)
{
    return &control->resolver;
}

struct store *control_store(struct control *control)
{
    return control->store;
}

const struct config *control_config(const struct control *control)
{
    return control->config;
}

struct checkpoint *control_checkpoint(const struct control *control)
{
    return control->checkpoint;
}

void control_set_upgrader(struct control *control, struct upgrader *upgrader)
{
    control->upgrader = upgrader;
}

struct upgrader *control_upgrader(const struct control *control)
{
    return control->upgrader;
}
