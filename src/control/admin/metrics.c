/* /metrics, in Prometheus's text format. Routes' names need no escaping, and no player is named. */
#include "control/admin/api.h"

#include "base/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The histogram's bounds double from about 1 ms to 8 s; each is a bound of the relay's own. */
#define FIRST_DELAY_BOUND_NS (1024 * NS_PER_US)
enum { DELAY_BOUNDS = 14 };

/* Each route is read once, in one piece, so that its counts add up. */
struct scrape {
    struct reply reply;
    struct route_info *routes;
    size_t route_count;
};

static const struct {
    const char *name;
    size_t offset;
    const char *help;
} traffic_metrics[] = {
    { "packets_received_total", offsetof(struct traffic, received), "Datagrams that arrived." },
    { "packets_duplicated_total", offsetof(struct traffic, duplicated),
      "Copies that the emulated link added." },
    { "packets_made_total", offsetof(struct traffic, made),
      "Answers, resends and messages of midlane's own." },
    { "packets_forwarded_total", offsetof(struct traffic, forwarded), "Datagrams sent on." },
    { "packets_offloaded_total", offsetof(struct traffic, offloaded),
      "Of those forwarded, the ones that never left the kernel." },
    { "packets_queued", offsetof(struct traffic, queued),
      "Datagrams that the emulated link holds now." },
    { "packets_bounced_total", offsetof(struct traffic, bounced),
      "Forwarded datagrams for which an ICMP error came back." },
    { "packets_corrupted_total", offsetof(struct traffic, corrupted),
      "Datagrams that the emulated link damaged." },
    { "packets_reordered_total", offsetof(struct traffic, reordered),
      "Datagrams that the emulated link put out of order." },
    { "bytes_received_total", offsetof(struct traffic, received_bytes),
      "UDP payload that arrived." },
    { "bytes_forwarded_total", offsetof(struct traffic, forwarded_bytes), "UDP payload sent on." },
};

static void describe_as(struct scrape *scrape, const char *name, const char *type, const char *help)
{
    reply_printf(&scrape->reply, "# HELP midlane_%s %s\n# TYPE midlane_%s %s\n", name, help, name,
                 type);
}

static void describe(struct scrape *scrape, const char *name, const char *help)
{
    describe_as(scrape, name, strstr(name, "_total") ? "counter" : "gauge", help);
}

static void add_single(struct scrape *scrape, const char *name, uint64_t value, const char *help)
{
    describe(scrape, name, help);
    reply_printf(&scrape->reply, "midlane_%s %" PRIu64 "\n", name, value);
}

/* Leaves the braces open for more labels. */
static void begin_sample(struct scrape *scrape, const char *name, const struct route_info *route)
{
    reply_printf(&scrape->reply, "midlane_%s{route=\"%s\"", name, route->spec->name);
}

static void add_label(struct scrape *scrape, const char *label, const char *value)
{
    reply_printf(&scrape->reply, ",%s=\"%s\"", label, value);
}

static void end_sample(struct scrape *scrape, uint64_t value)
{
    reply_printf(&scrape->reply, "} %" PRIu64 "\n", value);
}

/* A flow is one direction of one route. Begins its sample and returns its counts. */
static const struct traffic *begin_flow(struct scrape *scrape, const char *name, size_t flow)
{
    const struct route_info *route = &scrape->routes[flow / DIRECTIONS];
    enum direction direction = flow % DIRECTIONS ? DOWN : UP;

    begin_sample(scrape, name, route);
    add_label(scrape, "direction", direction_name(direction));
    return &route->traffic[direction];
}

static uint64_t sessions_of(const struct route_info *route)
{
    return route->sessions;
}

static uint64_t offloaded_of(const struct route_info *route)
{
    return route->offloaded;
}

static uint64_t opened_of(const struct route_info *route)
{
    return route->sessions_opened;
}

static uint64_t draining_of(const struct route_info *route)
{
    return route->draining;
}

static void add_routes(struct scrape *scrape)
{
    static const struct {
        const char *name;
        uint64_t (*value)(const struct route_info *route);
        const char *help;
    } metrics[] = {
        { "sessions", sessions_of, "Sessions that are open now." },
        { "sessions_offloaded", offloaded_of, "Open sessions that the kernel forwards." },
        { "sessions_opened_total", opened_of, "Sessions that were opened." },
        { "route_draining", draining_of, "1 while the route refuses newcomers." },
    };

    add_single(scrape, "routes", scrape->route_count, "Routes that run.");
    for (size_t m = 0; m < ARRAY_LEN(metrics); m++) {
        describe(scrape, metrics[m].name, metrics[m].help);
        for (size_t i = 0; i < scrape->route_count; i++) {
            begin_sample(scrape, metrics[m].name, &scrape->routes[i]);
            end_sample(scrape, metrics[m].value(&scrape->routes[i]));
        }
    }
    describe(scrape, "upstream_health", "1 for the state that the route's server is in.");
    for (size_t i = 0; i < scrape->route_count; i++) {
        for (enum health health = HEALTH_UNKNOWN; health <= HEALTH_DOWN; health++) {
            begin_sample(scrape, "upstream_health", &scrape->routes[i]);
            add_label(scrape, "state", health_name(health));
            end_sample(scrape, scrape->routes[i].health == health);
        }
    }
}

static void add_traffic(struct scrape *scrape)
{
    size_t flows = scrape->route_count * DIRECTIONS;

    for (size_t m = 0; m < ARRAY_LEN(traffic_metrics); m++) {
        describe(scrape, traffic_metrics[m].name, traffic_metrics[m].help);
        for (size_t flow = 0; flow < flows; flow++) {
            const struct traffic *traffic = begin_flow(scrape, traffic_metrics[m].name, flow);
            uint64_t value;

            memcpy(&value, (const char *)traffic + traffic_metrics[m].offset, sizeof value);
            end_sample(scrape, value);
        }
    }
    /* With the zeros, since rate() misses the first increase of a series that appears late. */
    describe(scrape, "packets_dropped_total", "Datagrams that were not sent on, by reason.");
    for (size_t flow = 0; flow < flows; flow++) {
        for (enum drop reason = DROP_NONE + 1; reason < DROP_REASONS; reason++) {
            const struct traffic *traffic = begin_flow(scrape, "packets_dropped_total", flow);

            add_label(scrape, "reason", drop_name(reason));
            end_sample(scrape, traffic->dropped[reason]);
        }
    }
}

static uint64_t count_below(const struct delays *delays, uint64_t bound_ns)
{
    uint64_t count = 0;

    for (size_t i = 0; i < DELAY_BUCKETS && delay_bucket_limit_ns(i) <= bound_ns; i++)
        count += delays->buckets[i];
    return count;
}

static void add_delays(struct scrape *scrape)
{
    describe_as(scrape, "link_delay_seconds", "histogram",
                "How long the emulated link held the datagrams that it delivered.");
    for (size_t flow = 0; flow < scrape->route_count * DIRECTIONS; flow++) {
        const struct delays *delays;

        for (unsigned i = 0; i < DELAY_BOUNDS; i++) {
            uint64_t bound_ns = FIRST_DELAY_BOUND_NS << i;

            delays = &begin_flow(scrape, "link_delay_seconds_bucket", flow)->delays;
            reply_printf(&scrape->reply, ",le=\"%.6f\"", (double)bound_ns / NS_PER_S);
            end_sample(scrape, count_below(delays, bound_ns));
        }
        delays = &begin_flow(scrape, "link_delay_seconds_bucket", flow)->delays;
        add_label(scrape, "le", "+Inf");
        end_sample(scrape, delays->count);
        begin_flow(scrape, "link_delay_seconds_sum", flow);
        reply_printf(&scrape->reply, "} %.6f\n", (double)delays->sum_ns / NS_PER_S);
        begin_flow(scrape, "link_delay_seconds_count", flow);
        end_sample(scrape, delays->count);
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

static void add_process(struct scrape *scrape, struct admin *admin)
{
    struct relay *relay = control_relay(admin->control);

    describe(scrape, "build_info", "Always 1.");
    reply_printf(&scrape->reply, "midlane_build_info{version=\"%s\"} 1\n", MIDLANE_VERSION);
    add_single(scrape, "start_time_seconds", (uint64_t)(admin->started_ms / MS_PER_S),
               "When midlane started, in Unix time.");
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

static bool read_routes(struct scrape *scrape, struct relay *relay)
{
    size_t count = 0;

    for (struct route *route = NULL; (route = relay_next_route(relay, route));)
        count++;
    scrape->routes = calloc(count + 1, sizeof *scrape->routes);
    for (struct route *route = NULL; scrape->routes && (route = relay_next_route(relay, route));)
        route_read(route, &scrape->routes[scrape->route_count++]);
    return scrape->routes != NULL;
}

void admin_metrics(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct scrape scrape = { reply_begin() };

    scrape.reply.failed |= !read_routes(&scrape, control_relay(admin->control));
    add_routes(&scrape);
    add_traffic(&scrape);
    add_delays(&scrape);
    add_store(&scrape, control_store(admin->control));
    add_process(&scrape, admin);
    reply_send(&scrape.reply, call, "text/plain; version=0.0.4; charset=utf-8");
    for (size_t i = 0; i < scrape.route_count; i++)
        route_info_fini(&scrape.routes[i]);
    free(scrape.routes);
}
