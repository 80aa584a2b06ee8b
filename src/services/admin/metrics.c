#include "services/admin/metrics.h"

#include "base/log.h"
#include "control/resume_folder.h"
#include "games/game.h"
#include "http/reply.h"
#include "store/history.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The histogram's bounds double from about 1 ms to 8 s; each is a bound of the relay's own. */
#define FIRST_DELAY_BOUND_NS (1024 * NS_PER_US)
enum { DELAY_BOUNDS = 14 };

#define TRAFFIC(member) OF_TRAFFIC, offsetof(struct traffic, member)

/* Those with samples for each route. From OF_TRAFFIC on, they have some for each direction. */
static const struct metric {
    const char *name;
    const char *help;
    enum {
        SESSIONS,
        OFFLOADED,
        SEATED,
        OPENED,
        DRAINING,
        WAITING,
        FLOODED,
        FLOODS,
        COOKIES,
        COOKIES_SENT,
        HEALTH,
        LISTING,
        LIST_ENTRIES,
        BACKEND_HEALTH,
        BACKEND_IN_USE,
        OF_TRAFFIC,
        DROPS,
        DELAYS
    } kind;
    size_t offset;
} metrics[] = {
    { "sessions", "Sessions that are open now.", SESSIONS },
    { "sessions_offloaded", "Open sessions that the kernel forwards.", OFFLOADED },
    { "sessions_seated", "Open sessions that have a seat in the players' queue.", SEATED },
    { "sessions_opened_total", "Sessions that were opened.", OPENED },
    { "route_draining", "1 while the route refuses newcomers.", DRAINING },
    { "route_waiting", "1 while the route waits for the network.", WAITING },
    { "route_flooded", "1 while the route is flooded with handshakes.", FLOODED },
    { "floods_total", "Floods of handshakes that have begun.", FLOODS },
    { "route_cookies", "1 while the route answers handshakes with a cookie.", COOKIES },
    { "cookies_sent_total", "Handshakes that were answered with a cookie.", COOKIES_SENT },
    { "upstream_health", "1 for the state that the route's server is in.", HEALTH },
    { "listing_state", "1 for the state of a route that registers with a master.", LISTING },
    { "list_entries", "Addresses and ranges in the allow, deny and exempt lists.", LIST_ENTRIES },
    { "backend_health", "The same for each server of a route that has backups.", BACKEND_HEALTH },
    { "backend_in_use", "1 for the one of them that new sessions go to.", BACKEND_IN_USE },
    { "packets_received_total", "Datagrams that arrived.", TRAFFIC(received) },
    { "packets_duplicated_total", "Copies that the emulated link added.", TRAFFIC(duplicated) },
    { "packets_made_total", "Answers, resends and messages of midlane's own.", TRAFFIC(made) },
    { "packets_forwarded_total", "Datagrams sent on.", TRAFFIC(forwarded) },
    { "packets_offloaded_total", "Of those forwarded, the ones that never left the kernel.",
      TRAFFIC(offloaded) },
    { "packets_screened_total", "Of those dropped, the strangers' that never left the kernel.",
      TRAFFIC(screened) },
    { "packets_queued", "Datagrams that the emulated link holds now.", TRAFFIC(queued) },
    { "packets_bounced_total", "Forwarded datagrams for which an ICMP error came back.",
      TRAFFIC(bounced) },
    { "packets_corrupted_total", "Datagrams that the emulated link damaged.", TRAFFIC(corrupted) },
    { "packets_reordered_total", "Datagrams that the emulated link put out of order.",
      TRAFFIC(reordered) },
    { "bytes_received_total", "UDP payload that arrived.", TRAFFIC(received_bytes) },
    { "bytes_forwarded_total", "UDP payload sent on.", TRAFFIC(forwarded_bytes) },
    { "packets_dropped_total", "Datagrams that were not sent on, by reason.", DROPS },
    { "link_delay_seconds", "How long the emulated link held the datagrams that it delivered.",
      DELAYS },
};

/* One direction of one route: what a scrape shows of its struct traffic, which is far larger. */
struct flow {
    uint64_t counts[ARRAY_LEN(metrics)];
    uint64_t dropped[DROP_REASONS];
    uint64_t delays_below[DELAY_BOUNDS];
    uint64_t delay_count;
    uint64_t delay_sum_ns;
};

/* Each route is read once, in one piece, so that its counts add up. */
struct reading {
    char name[ROUTE_NAME_MAX + 1];
    bool found;
    uint64_t values[LISTING + 1]; /* By the kind of metric. */
    size_t list_entries[ACCESS_KINDS];
    size_t backend_count;
    struct backend_info backends[SERVERS_MAX];
    struct flow flows[DIRECTIONS];
};

/* The format wants a metric's samples together, so the routes are gone through once for each. */
struct scrape {
    struct reply reply;
    struct admin *admin;
    size_t read_count;
    size_t metric;
    size_t next; /* The route whose turn it is. */
    size_t route_count;
    struct reading routes[];
};

static void describe(struct scrape *scrape, const char *name, const char *help)
{
    const char *type = strstr(name, "_total") ? "counter" : "gauge";

    reply_printf(&scrape->reply, "# HELP midlane_%s %s\n# TYPE midlane_%s %s\n", name, help, name,
                 strcmp(name, "link_delay_seconds") == 0 ? "histogram" : type);
}

static void add_single(struct scrape *scrape, const char *name, uint64_t value, const char *help)
{
    describe(scrape, name, help);
    reply_printf(&scrape->reply, "midlane_%s %" PRIu64 "\n", name, value);
}

/* Leaves the braces open for more labels. */
static void begin_sample(struct scrape *scrape, const char *name, const struct reading *route)
{
    reply_printf(&scrape->reply, "midlane_%s{route=\"%s\"", name, route->name);
}

static void end_sample(struct scrape *scrape, uint64_t value)
{
    reply_printf(&scrape->reply, "} %" PRIu64 "\n", value);
}

static void add_label(struct scrape *scrape, const char *label, const char *value)
{
    reply_printf(&scrape->reply, ",%s=\"%s\"", label, value);
}

static void begin_flow(struct scrape *scrape, const char *name, const struct reading *route,
                       enum direction direction)
{
    begin_sample(scrape, name, route);
    add_label(scrape, "direction", direction_name(direction));
}

static void add_delays(struct scrape *scrape, const struct reading *route, enum direction direction)
{
    const struct flow *flow = &route->flows[direction];

    for (unsigned i = 0; i < DELAY_BOUNDS; i++) {
        begin_flow(scrape, "link_delay_seconds_bucket", route, direction);
        reply_printf(&scrape->reply, ",le=\"%.6f\"",
                     (double)(FIRST_DELAY_BOUND_NS << i) / NS_PER_S);
        end_sample(scrape, flow->delays_below[i]);
    }
    begin_flow(scrape, "link_delay_seconds_bucket", route, direction);
    add_label(scrape, "le", "+Inf");
    end_sample(scrape, flow->delay_count);
    begin_flow(scrape, "link_delay_seconds_sum", route, direction);
    reply_printf(&scrape->reply, "} %.6f\n", (double)flow->delay_sum_ns / NS_PER_S);
    begin_flow(scrape, "link_delay_seconds_count", route, direction);
    end_sample(scrape, flow->delay_count);
}

static void add_flow(struct scrape *scrape, const struct reading *route, enum direction direction)
{
    const struct metric *metric = &metrics[scrape->metric];

    if (metric->kind == OF_TRAFFIC) {
        begin_flow(scrape, metric->name, route, direction);
        end_sample(scrape, route->flows[direction].counts[scrape->metric]);
    } else if (metric->kind == DROPS) {
        /* With the zeros, since rate() misses the first increase of a series that appears late. */
        for (enum drop reason = DROP_NONE + 1; reason < DROP_REASONS; reason++) {
            begin_flow(scrape, metric->name, route, direction);
            add_label(scrape, "reason", drop_name(reason));
            end_sample(scrape, route->flows[direction].dropped[reason]);
        }
    } else {
        add_delays(scrape, route, direction);
    }
}

static void add_health(struct scrape *scrape, const struct reading *route,
                       const struct addr *server, enum health now)
{
    for (enum health health = HEALTH_UNKNOWN; health <= HEALTH_DOWN; health++) {
        begin_sample(scrape, metrics[scrape->metric].name, route);
        if (server)
            add_label(scrape, "server", addr_text(server).text);
        add_label(scrape, "state", health_name(health));
        end_sample(scrape, now == health);
    }
}

static void add_listing(struct scrape *scrape, const struct reading *route)
{
    if (route->values[LISTING] == LISTING_OFF)
        return;
    for (enum listing_state state = LISTING_OFF + 1; state < LISTING_STATES; state++) {
        begin_sample(scrape, metrics[scrape->metric].name, route);
        add_label(scrape, "state", listing_state_name(state));
        end_sample(scrape, route->values[LISTING] == state);
    }
}

static void add_list_entries(struct scrape *scrape, const struct reading *route)
{
    for (enum access_kind kind = 0; kind < ACCESS_KINDS; kind++) {
        begin_sample(scrape, metrics[scrape->metric].name, route);
        add_label(scrape, "list", access_kind_name(kind));
        end_sample(scrape, route->list_entries[kind]);
    }
}

static void add_backend(struct scrape *scrape, const struct reading *route,
                        const struct backend_info *backend)
{
    if (metrics[scrape->metric].kind == BACKEND_HEALTH) {
        add_health(scrape, route, &backend->addr, backend->health);
        return;
    }
    begin_sample(scrape, metrics[scrape->metric].name, route);
    add_label(scrape, "server", addr_text(&backend->addr).text);
    end_sample(scrape, backend->in_use);
}

/* One route's samples of the metric whose turn it is. */
static void add_samples(struct scrape *scrape, const struct reading *route)
{
    const struct metric *metric = &metrics[scrape->metric];

    if (metric->kind < HEALTH) {
        begin_sample(scrape, metric->name, route);
        end_sample(scrape, route->values[metric->kind]);
    } else if (metric->kind == HEALTH) {
        add_health(scrape, route, NULL, (enum health)route->values[HEALTH]);
    } else if (metric->kind == LISTING) {
        add_listing(scrape, route);
    } else if (metric->kind == LIST_ENTRIES) {
        add_list_entries(scrape, route);
    } else if (metric->kind < OF_TRAFFIC) {
        for (size_t i = 0; i < route->backend_count; i++)
            add_backend(scrape, route, &route->backends[i]);
    } else {
        add_flow(scrape, route, UP);
        add_flow(scrape, route, DOWN);
    }
}

/* For a label that is the operator's own text. */
static void add_escaped(struct scrape *scrape, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\\"\n", *text))
            reply_add(&scrape->reply, "\\", 1);
        reply_add(&scrape->reply, *text == '\n' ? "n" : text, 1);
    }
}

static void add_rules(struct scrape *scrape, const struct route_spec *defaults)
{
    struct rule_info rule;

    describe(scrape, "rule_hits_total", "Messages that a rule has matched.");
    for (size_t i = 0; games_describe_rule(defaults, i, &rule); i++) {
        reply_printf(&scrape->reply, "midlane_rule_hits_total{rule=\"");
        add_escaped(scrape, rule.name);
        reply_add(&scrape->reply, "\"", 1);
        end_sample(scrape, rule.hits);
    }
}

static void add_store(struct scrape *scrape, struct store *store)
{
    struct store_state state;

    store_read_state(store, &state);
    describe(scrape, "sanctions", "Bans and mutes in force.");
    for (enum sanction_kind kind = SANCTION_BAN; kind <= SANCTION_MUTE; kind++)
        reply_printf(&scrape->reply, "midlane_sanctions{kind=\"%s\"} %zu\n",
                     sanction_kind_name(kind), sanctions_count(store_sanctions(store), kind));
    add_single(scrape, "store_disk", state.uses_disk, "1 with a state folder.");
    add_single(scrape, "store_nats", state.uses_nats, "1 with --nats.");
    add_single(scrape, "store_connected", state.connected, "1 while NATS answers.");
    add_single(scrape, "store_unsent_changes", state.unsent,
               "Changes that NATS has not acknowledged yet.");
    add_single(scrape, "store_names", state.names, "Players' names that are claimed.");
    add_single(scrape, "store_entries_skipped_total", state.entries_skipped,
               "Stored entries that could not be read.");
    add_single(scrape, "inputs_recorded_total", state.inputs_recorded,
               "Players' inputs that reached NATS.");
    add_single(scrape, "inputs_dropped_total", state.inputs_dropped,
               "Players' inputs that did not.");
}

static void add_history(struct scrape *scrape, struct store *store)
{
    const struct history *history = store_history(store);
    struct store_state state;

    store_read_state(store, &state);
    describe(scrape, "history_entries", "Kicks, bans, mutes, moves and lifts that are remembered.");
    for (size_t i = 0; i < HISTORY_SHARES; i++)
        reply_printf(&scrape->reply, "midlane_history_entries{share=\"%s\"} %zu\n",
                     history_share_names[i], history ? history->shelves[i].count : 0);
    add_single(scrape, "history_pushed_out_total", history ? history->pushed_out : 0,
               "Entries that went early, since their share was full.");
    add_single(scrape, "history_unsent_entries", state.history_unsent,
               "Entries that NATS has not confirmed yet.");
}

static void add_resume(struct scrape *scrape, const struct control *control)
{
    struct resume_counts counts;

    resume_folder_count(control, &counts);
    add_single(scrape, "resume_sessions", counts.recorded,
               "Sessions that have a record in the resume folder.");
    add_single(scrape, "resume_sessions_unrecorded", counts.unrecorded,
               "Players' sessions for which it has no room.");
    add_single(scrape, "resumed_sessions_total", counts.outcomes[RESUME_DONE],
               "Sessions taken up after a crash or a restart.");
    describe(scrape, "resume_dropped_total", "Sessions in the resume folder that were not.");
    for (enum resume_outcome why = RESUME_DONE + 1; why < RESUME_OUTCOMES; why++) {
        reply_printf(&scrape->reply, "midlane_resume_dropped_total{reason=\"%s\"",
                     resume_outcome_name(why));
        end_sample(scrape, counts.outcomes[why]);
    }
}

static void add_process(struct scrape *scrape, struct admin *admin)
{
    const struct upgrader *upgrader = control_upgrader(admin->control);
    struct relay *relay = control_relay(admin->control);

    describe(scrape, "build_info", "Always 1.");
    reply_printf(&scrape->reply, "midlane_build_info{version=\"%s\"} 1\n", MIDLANE_VERSION);
    add_single(scrape, "start_time_seconds", (uint64_t)(admin->started_ms / MS_PER_S),
               "When midlane started, in Unix time.");
    add_single(scrape, "upgrades_total", upgrader->done, "Times that the program was replaced.");
    add_single(scrape, "upgrades_failed_total", upgrader->failed,
               "Upgrades after which the old program went on.");
    describe(scrape, "upgrade_pause_seconds", "How long the last upgrade held the datagrams up.");
    reply_printf(&scrape->reply, "midlane_upgrade_pause_seconds %.6f\n",
                 (double)upgrader->last_pause_ns / NS_PER_S);
    add_single(scrape, "log_lines_dropped_total", log_dropped(),
               "Log lines that stderr did not take in time.");
    add_single(scrape, "event_streams", admin->stream_count, "Readers of /v1/events.");
    add_single(scrape, "events_queued", queue_depth(relay_events(relay)),
               "Events that wait for the control thread.");
    add_single(scrape, "events_dropped_total",
               queue_refused(relay_events(relay)) + admin->messages_lost,
               "Events and followed datagrams that came faster than they could be handled.");
    add_single(scrape, "requests_queued", queue_depth(relay_requests(relay)),
               "Rcon commands and lookups that wait for the control thread.");
    add_single(scrape, "requests_refused_total", queue_refused(relay_requests(relay)),
               "Rcon commands and lookups that found their queue full.");
}

static uint64_t count_below(const struct delays *delays, uint64_t bound_ns)
{
    uint64_t count = 0;

    for (size_t i = 0; i < DELAY_BUCKETS && delay_bucket_limit_ns(i) <= bound_ns; i++)
        count += delays->buckets[i];
    return count;
}

static void read_flow(struct flow *flow, const struct traffic *traffic)
{
    for (size_t i = 0; i < ARRAY_LEN(metrics); i++)
        memcpy(&flow->counts[i], (const char *)traffic + metrics[i].offset, sizeof flow->counts[i]);
    memcpy(flow->dropped, traffic->dropped, sizeof flow->dropped);
    for (unsigned i = 0; i < DELAY_BOUNDS; i++)
        flow->delays_below[i] = count_below(&traffic->delays, FIRST_DELAY_BOUND_NS << i);
    flow->delay_count = traffic->delays.count;
    flow->delay_sum_ns = traffic->delays.sum_ns;
}

static void read_route(struct relay *relay, struct reading *reading)
{
    struct route *route = relay_find_route(relay, reading->name);
    struct route_info info;

    if (!route)
        return;
    route_read(route, &info);
    reading->found = true;
    reading->values[HEALTH] = info.health;
    reading->values[LISTING] = info.listing.status.state;
    for (enum access_kind kind = 0; kind < ACCESS_KINDS; kind++)
        reading->list_entries[kind] = access_entries(&info.spec->access, kind);
    reading->backend_count = info.backend_count > 1 ? info.backend_count : 0;
    memcpy(reading->backends, info.backends, sizeof info.backends);
    reading->values[SESSIONS] = info.sessions;
    reading->values[OFFLOADED] = info.offloaded;
    reading->values[SEATED] = info.seated;
    reading->values[OPENED] = info.sessions_opened;
    reading->values[DRAINING] = info.draining;
    reading->values[WAITING] = route_wait(route) != NULL;
    reading->values[FLOODED] = info.flood.active;
    reading->values[FLOODS] = info.flood.count;
    reading->values[COOKIES] = info.flood.cookies;
    reading->values[COOKIES_SENT] = info.flood.answered;
    read_flow(&reading->flows[UP], &info.traffic[UP]);
    read_flow(&reading->flows[DOWN], &info.traffic[DOWN]);
    route_info_fini(&info);
}

static bool step(struct reply *reply)
{
    struct scrape *scrape = CONTAINER_OF(reply, struct scrape, reply);
    struct control *control = scrape->admin->control;

    if (scrape->read_count < scrape->route_count) {
        read_route(control_relay(control), &scrape->routes[scrape->read_count++]);
        return true;
    }
    if (scrape->metric == ARRAY_LEN(metrics)) {
        size_t running = scrape->route_count;

        for (size_t i = 0; i < scrape->route_count; i++)
            running -= scrape->routes[i].values[WAITING];
        add_single(scrape, "routes", running, "Routes that run.");
        add_rules(scrape, control_config(control)->defaults);
        add_store(scrape, control_store(control));
        add_history(scrape, control_store(control));
        add_resume(scrape, control);
        add_process(scrape, scrape->admin);
        return false;
    }
    if (scrape->next == 0)
        describe(scrape, metrics[scrape->metric].name, metrics[scrape->metric].help);
    if (scrape->next < scrape->route_count && scrape->routes[scrape->next].found)
        add_samples(scrape, &scrape->routes[scrape->next]);
    if (++scrape->next >= scrape->route_count) {
        scrape->next = 0;
        scrape->metric++;
    }
    return true;
}

static void release(struct reply *reply)
{
    free(CONTAINER_OF(reply, struct scrape, reply));
}

void admin_metrics(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct relay *relay = control_relay(admin->control);
    struct scrape *scrape =
        calloc(1, sizeof *scrape + relay_route_count(relay) * sizeof *scrape->routes);

    if (!scrape) {
        http_fail(call, 500, "out of memory");
        return;
    }
    scrape->reply = (struct reply){ step, release, "text/plain; version=0.0.4; charset=utf-8" };
    scrape->admin = admin;
    for (struct route *route = NULL; (route = relay_next_route(relay, route));)
        memcpy(scrape->routes[scrape->route_count++].name, route_spec_of(route)->name,
               sizeof scrape->routes->name);
    reply_start(&scrape->reply, call);
}
