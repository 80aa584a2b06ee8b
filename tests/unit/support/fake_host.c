#include "support/fake_host.h"

#include "base/random.h"
#include "base/text.h"
#include "engine/events.h"
#include "engine/leftovers.h"
#include "engine/probing.h"
#include "engine/shard_life.h"
#include "games/game.h"
#include "relay/keep.h"
#include "relay/remote.h"
#include "support/fake_transport.h"

#include <assert.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PLAN_STEPS_MAX = 8 };

static struct fake_host *current;
static uint64_t seed;

static void record_line(struct fake_host *host, const char *message, const struct log_field *fields)
{
    char *end = strchr(host->log, 0);
    struct writer w = writer_of(end, FAKE_LOG_MAX - (size_t)(end - host->log));

    writer_text(&w, message);
    for (; fields->key; fields++) {
        if (fields->type == FIELD_IS_TEXT && fields->pointer)
            writer_printf(&w, " %s=%s", fields->key, (const char *)fields->pointer);
        else if (fields->type == FIELD_IS_ADDR && fields->pointer)
            writer_printf(&w, " %s=%s", fields->key, addr_text(fields->pointer).text);
        else if (fields->type == FIELD_IS_COUNT || fields->type == FIELD_IS_INT)
            writer_printf(&w, " %s=%lld", fields->key, (long long)fields->number);
    }
    writer_u8(&w, '\n');
    writer_finish(&w);
}

/* Also of sessions that were never announced, and so make no event. */
static void record_closing(struct fake_host *host, const struct log_field *fields)
{
    struct relay_event *closing = &host->closings[host->closing_count++ % FAKE_RECORDS_MAX];

    for (; fields->key; fields++) {
        if (strcmp(fields->key, "client") == 0)
            closing->client = *(const struct addr *)fields->pointer;
        else if (strcmp(fields->key, "reason") == 0)
            text_copy(closing->text, sizeof closing->text, fields->pointer);
    }
}

static void on_line(const char *message, const struct log_field *fields)
{
    if (current->is_dying)
        return;
    if (strcmp(message, "session closed") == 0)
        record_closing(current, fields);
    else if (strcmp(message, "packet") != 0 && strcmp(message, "session opened") != 0)
        record_line(current, message, fields);
}

/* In place of libsodium's, so that a run repeats. */
static void fill_from_seed(void *const bytes, const size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)random_next(&seed);
}

static uint32_t draw_from_seed(void)
{
    return (uint32_t)random_next(&seed);
}

static void record_input(void *arg, const struct player_input *input)
{
    struct fake_host *host = arg;

    if (host->input_count++ < FAKE_RECORDS_MAX)
        host->inputs[host->input_count - 1] = *input;
}

static void record_fate(const struct tap *tap, const struct tap_report *report)
{
    if (!report->fate.made)
        CONTAINER_OF(tap, struct fake_host, tap)->fate = report->fate.drop;
}

/* What the control thread would do after each event. */
static void keep_post(struct fake_host *host, struct post *post)
{
    free(host->post);
    host->post = post;
    host->post_count++;
}

static void take_queues(struct fake_host *host)
{
    struct relay_request request;
    struct relay_event event;

    while (queue_depth(relay_events(host->relay)) && queue_pop(relay_events(host->relay), &event))
        if (event.kind != EVENT_SESSION_OPENED && event.kind != EVENT_SESSION_CLOSED &&
            host->event_count++ < FAKE_RECORDS_MAX)
            host->events[host->event_count - 1] = event;
    while (!host->stalled && queue_depth(relay_requests(host->relay)) &&
           queue_pop(relay_requests(host->relay), &request)) {
        assert(request.slot < FAKE_LOOKUPS_MAX);
        if (request.kind == REQUEST_RESOLVE)
            host->lookups[request.slot] = request.endpoint;
        else if (request.kind == REQUEST_POST)
            keep_post(host, request.post);
        else if (host->command_count++ < FAKE_RECORDS_MAX)
            host->commands[host->command_count - 1] = request.command;
    }
}

static bool replaces_all(const struct plan *plan, const struct route *route)
{
    (void)plan;
    (void)route;
    return true;
}

static void find_shard(struct shard *shard, void *host)
{
    ((struct fake_host *)host)->shard = shard;
}

static struct servers fake_servers(const struct route_spec *spec)
{
    struct servers servers = { 0 };

    for (; route_spec_server(spec, servers.count); servers.count++)
        servers.addrs[servers.count] = route_spec_server(spec, servers.count)->addr;
    return servers;
}

struct change_result fake_plan(struct fake_host *host, struct route_spec **specs, size_t count)
{
    struct plan_step steps[PLAN_STEPS_MAX] = { 0 };
    struct plan plan = { host->relay, steps, count, replaces_all };

    assert(count <= PLAN_STEPS_MAX);
    for (size_t i = 0; i < count; i++)
        steps[i] = (struct plan_step){ specs[i], fake_servers(specs[i]), specs[i]->listen.addr };
    if (plan_apply(&plan)) {
        for (size_t i = 0; i < count; i++)
            if (!steps[i].is_update)
                route_start(steps[i].route);
        host->route = plan.result.route;
        if (host->route)
            route_call(host->route, find_shard, host);
    }
    for (size_t i = 0; i < count; i++)
        route_spec_unref(specs[i]);
    take_queues(host);
    return plan.result;
}

void fake_reload(struct fake_host *host, struct route_spec *spec)
{
    if (!spec) {
        shard_update(host->shard, host->shard->spec, route_servers(host->route));
        take_queues(host);
    } else if (fake_plan(host, &spec, 1).status != CHANGE_DONE) {
        abort();
    }
}

static void make_relay(struct fake_host *host, int64_t unix_ms)
{
    struct error err;

    host->names = names_new(games_name_rule());
    host->worker = worker_new_manual(host->now_ns);
    assert(host->sanctions && host->names && host->worker);
    host->worker->unix_ms = unix_ms;
    host->relay = relay_new_on(&(struct engine_settings){ .netem_max_bytes = 1 << 20,
                                                          .sanctions = host->sanctions,
                                                          .names = host->names,
                                                          .record_input = record_input,
                                                          .arg = host },
                               host->worker, &err);
    host->tap = (struct tap){ TAP_FATE, .report = record_fate };
    if (!host->relay || !relay_tap(host->relay, &host->tap, &err))
        abort();
    relay_use_transport(host->relay, TRANSPORT_SERVER, &fake_transport, host);
    relay_want_session_events(host->relay, true);
}

static void open_resume(struct fake_host *host)
{
    host->resume = calloc(1, sizeof *host->resume);
    assert(host->resume && host->resume_file);
    resume_table_init(&host->resume->table, host->resume_file);
    resume_table_grow(&host->resume->table, FAKE_RESUME_SLOTS);
    if (!leftovers_read(host->resume, relay_engine(host->relay), RESUME_DONE, host->now_ns))
        abort();
}

static void close_resume(struct fake_host *host)
{
    leftovers_free(host->resume);
    resume_table_fini(&host->resume->table);
    free(host->resume);
}

struct fake_host *fake_host_new(struct route_spec *spec)
{
    static randombytes_implementation seeded = { .buf = fill_from_seed, .random = draw_from_seed };
    struct fake_host *host = calloc(1, sizeof *host);

    assert(host && spec);
    current = host;
    seed = 0;
    randombytes_set_implementation(&seeded);
    log_set_level(LOG_DEBUG);
    log_divert(on_line);
    host->now_ns = 1000 * NS_PER_S;
    host->sockets_max = FAKE_PORTS;
    host->sanctions = sanctions_new();
    host->resume_file = calloc(FAKE_RESUME_SLOTS, sizeof *host->resume_file);
    make_relay(host, INT64_C(1700001000000));
    open_resume(host);
    fake_reload(host, spec);
    host->shard->view.records_inputs = false;
    return host;
}

struct writer fake_save(struct fake_host *host)
{
    struct saved saved;

    saved_start_saving(&saved, NULL, 0);
    relay_park(host->relay);
    take_queues(host);
    relay_keep(host->relay, &saved);
    relay_unpark(host->relay);
    assert(!saved.failed);
    return saved.out;
}

static void replace_relay(struct fake_host *host, uint64_t down_ns)
{
    int64_t unix_ms = host->worker->unix_ms + (int64_t)(down_ns / NS_PER_MS);

    host->is_dying = true;
    relay_free(host->relay);
    host->is_dying = false;
    assert(host->sockets == 0);
    names_free(host->names);
    host->route = NULL;
    host->shard = NULL;
    host->now_ns += down_ns;
    close_resume(host);
    make_relay(host, unix_ms);
}

void fake_replace_relay(struct fake_host *host)
{
    replace_relay(host, 0);
    open_resume(host);
}

bool fake_restore(struct fake_host *host, const void *data, size_t len, struct route_spec **specs,
                  size_t count)
{
    struct route_spec *defaults = route_spec_ref(specs[0]);
    struct saved saved;
    struct error err;
    bool planned;
    bool resumed;

    saved_start_restoring(&saved, data, len);
    relay_keep(host->relay, &saved);
    /* Only the transport of the fake may run. */
    relay_use_transport(host->relay, TRANSPORT_LAB, NULL, NULL);
    planned = fake_plan(host, specs, count).status == CHANGE_DONE;
    resumed = relay_resume(host->relay, defaults, &err);
    route_spec_unref(defaults);
    take_queues(host);
    return planned && resumed && !saved.failed;
}

/* The host's own route comes first. */
static size_t hold_specs(struct fake_host *host, struct route_spec *specs[PLAN_STEPS_MAX])
{
    size_t count = 1;

    specs[0] = route_spec_ref(route_spec_of(host->route));
    for (struct route *route = NULL; (route = relay_next_route(host->relay, route));)
        if (route != host->route)
            specs[count++] = route_spec_ref(route_spec_of(route));
    return count;
}

void fake_upgrade(struct fake_host *host)
{
    struct route_spec *specs[PLAN_STEPS_MAX];
    size_t count = hold_specs(host, specs);
    bool records_inputs = host->shard->view.records_inputs;
    struct writer state = fake_save(host);
    uint64_t draws = seed;

    /* Other keys than the saved ones, and afterwards the same draws as without an upgrade. */
    seed = ~seed;
    fake_replace_relay(host);
    if (!fake_restore(host, state.data, state.len, specs, count)) {
        fprintf(stderr, "the upgrade failed: %s", host->log);
        abort();
    }
    seed = draws;
    host->shard->view.records_inputs = records_inputs;
    free(state.data);
}

static uint64_t never_waits(void *arg, const char *route)
{
    (void)arg;
    (void)route;
    return 0;
}

void fake_crash_for(struct fake_host *host, uint64_t down_ns)
{
    static uint8_t file[FAKE_RESUME_SLOTS * RESUME_SLOT_BYTES];
    struct route_spec *specs[PLAN_STEPS_MAX];
    size_t count = hold_specs(host, specs);
    bool records_inputs = host->shard->view.records_inputs;

    memcpy(file, (void *)host->resume_file, sizeof file);
    replace_relay(host, down_ns);
    memcpy((void *)host->resume_file, file, sizeof file);
    open_resume(host);
    if (fake_plan(host, specs, count).status != CHANGE_DONE)
        abort();
    leftovers_sweep(host->resume, never_waits, NULL, host->now_ns);
    host->shard->view.records_inputs = records_inputs;
}

void fake_crash(struct fake_host *host)
{
    fake_crash_for(host, 0);
}

void fake_host_free(struct fake_host *host)
{
    relay_free(host->relay);
    close_resume(host);
    free(host->resume_file);
    assert(host->sockets == 0);
    for (enum fake_exit exit = 0; exit < FAKE_EXITS; exit++)
        fake_drain(host, exit);
    names_free(host->names);
    sanctions_free(host->sanctions);
    log_divert(NULL);
    free(host->post);
    free(host);
}

void fake_stop(struct fake_host *host)
{
    shard_stop(host->shard);
    take_queues(host);
}

static void put_sanction(struct fake_host *host, enum sanction_kind kind, struct cidr range,
                         const struct sanction *terms)
{
    const struct sanction *old = sanctions_exact(host->sanctions, kind, &range, "");
    struct sanction sanction;
    struct error err;

    if (old)
        sanctions_remove(host->sanctions, old);
    if (!terms)
        return;
    sanction = *terms;
    sanction.kind = kind;
    sanction.range = range;
    if (!sanctions_reserve(host->sanctions, 1, 1, &err))
        abort();
    sanctions_put(host->sanctions, &sanction);
}

void fake_ban(struct fake_host *host, const struct sanction *ban)
{
    struct ip any = ip_from_v4(INADDR_ANY);

    put_sanction(host, SANCTION_BAN, cidr_of(&any, IPV4_PREFIX_BITS), ban);
}

void fake_mute(struct fake_host *host, const char *client, const struct sanction *mute)
{
    struct addr addr = fake_addr(client);

    put_sanction(host, SANCTION_MUTE, cidr_of(&addr.ip, IP_BITS), mute);
}

void fake_stall(struct fake_host *host)
{
    host->stalled = true;
    while (queue_push(relay_requests(host->relay), &(struct relay_request){ 0 }))
        continue;
}

int64_t fake_unix_ms(const struct fake_host *host)
{
    return host->worker->unix_ms;
}

struct addr fake_addr(const char *text)
{
    struct addr addr;
    struct error err;

    if (!addr_parse(text, &addr, &err))
        abort();
    return addr;
}

static struct peer peer_of(const struct fake_host *host, const char *client)
{
    return (struct peer){ fake_addr(client), host->shard->view.listen };
}

struct session *fake_session(struct fake_host *host, const char *client)
{
    struct peer peer = peer_of(host, client);

    return table_find(&host->shard->sessions, &peer);
}

const char *fake_ended(struct fake_host *host, const char *client)
{
    const struct session *session = fake_session(host, client);
    struct addr addr = fake_addr(client);

    if (session && session->state == SESSION_LIVE)
        return NULL;
    for (size_t age = 1; age <= MIN(host->closing_count, FAKE_RECORDS_MAX); age++) {
        struct relay_event *closing =
            &host->closings[(host->closing_count - age) % FAKE_RECORDS_MAX];

        if (addr_equal(&closing->client, &addr))
            return closing->text;
    }
    return NULL;
}

void fake_close(struct fake_host *host, struct session *session)
{
    engine_discard_session(session, END_TIMEOUT, NULL);
    take_queues(host);
}

enum drop fake_deliver(struct fake_host *host, const char *client, enum direction direction,
                       const void *data, size_t len)
{
    struct peer peer = peer_of(host, client);
    struct session *session = fake_session(host, client);

    host->fate = DROP_NONE;
    if (direction == UP)
        engine_receive_up(host->shard, &peer, data, len, (struct marks){ 0 });
    if (direction == DOWN && !session)
        return DROP_SESSION_ENDED;
    if (direction == DOWN) {
        probing_heard(session->backend);
        engine_receive_down(session, data, len, (struct marks){ 0 });
    }
    take_queues(host);
    return host->fate;
}

void fake_answer(struct fake_host *host, const void *data, size_t len)
{
    engine_receive_answer(host->shard->backend, data, len);
    take_queues(host);
}

bool fake_order(struct fake_host *host, struct session *session, const struct order *order)
{
    struct selector selector = { .session_id = session->view.id };
    bool obeyed = relay_order(host->relay, &selector, order).obeyed > 0;

    take_queues(host);
    return obeyed;
}

void fake_advance(struct fake_host *host, uint64_t ns)
{
    host->now_ns += ns;
    worker_advance(host->worker, host->now_ns);
    take_queues(host);
}

const struct fake_datagram *fake_take(struct fake_host *host, enum fake_exit exit)
{
    free(host->taken);
    host->taken = host->first[exit];
    if (host->taken)
        host->first[exit] = host->taken->next;
    return host->taken;
}

size_t fake_drain(struct fake_host *host, enum fake_exit exit)
{
    size_t count = 0;

    while (fake_take(host, exit))
        count++;
    return count;
}
