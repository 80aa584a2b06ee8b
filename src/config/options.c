#include "config/options.h"

#include "base/text.h"
#include "config/types.h"

#include <string.h>

enum {
    IN_RELAY = 1 << MODE_RELAY | 1 << MODE_CHECK,
    IN_ET = 1 << MODE_ET | 1 << MODE_CHECK,
    IN_SERVERS = IN_RELAY | IN_ET,
    IN_LAB = 1 << MODE_LAB,
    IN_PUBLIC = IN_SERVERS | IN_LAB,
    IN_REAL = IN_PUBLIC | 1 << MODE_RUN,
    IN_ALL = IN_REAL | 1 << MODE_DEMO,
};

/* clang-format off */
#define ROUTE(member) SCOPE_ROUTE, offsetof(struct route_spec, member), { 0 }
#define FURTHER_ROUTE(member) SCOPE_FURTHER_ROUTE, offsetof(struct route_spec, member), { 0 }
#define ONLY_FLAG SCOPE_FLAG, 0, { 0 }
/* A setting of the process needs a restart, unless its row says that a reload applies it. */
#define MEMBER(member) (((struct config *)NULL)->member)
#define PROCESS(member) SCOPE_PROCESS, offsetof(struct config, member), \
    { sizeof MEMBER(member), _Generic(&MEMBER(member), char **: true, default: false) }
#define PROCESS_RELOADED(member) SCOPE_PROCESS, offsetof(struct config, member), { 0 }
/* clang-format on */

const char *const option_group_titles[GROUPS] = {
    [GROUP_ROUTE] = "Route",         [GROUP_LIMITS] = "Limits",
    [GROUP_LINK] = "Link emulation", [GROUP_INSPECT] = "Looking at traffic",
    [GROUP_DDNET] = "DDNet",         [GROUP_IDTECH3] = "id Tech 3",
    [GROUP_STORE] = "Storage",       [GROUP_PROCESS] = "Process",
    [GROUP_LOG] = "Logging",
};

/* clang-format off */
const struct option_row option_rows[] = {
    { "name", 0, "NAME", GROUP_ROUTE, 0, FURTHER_ROUTE(name), &type_route_name,
      "What rules, moderators and the API call the route" },
    { "listen", 'l', "ADDR", GROUP_ROUTE, IN_PUBLIC | 1 << MODE_DEMO, ROUTE(listen), &type_listen,
      "Where clients connect. [::] is dual stack, and port 0 picks a port" },
    { "server", 's', "HOST:PORT", GROUP_ROUTE, IN_SERVERS, ROUTE(server), &type_server,
      "The game server. It and --listen may be equal port ranges, such as 10.0.0.2:27000-27019" },
    { "config", 'c', "FILE", GROUP_ROUTE, IN_SERVERS, ONLY_FLAG, &type_config,
      "A TOML file with these settings, more routes and rules. Flags override it" },
    { "protocol", 0, "NAME", GROUP_ROUTE, IN_RELAY, ROUTE(protocol), &type_protocol,
      "auto, raw, ddnet or idtech3. raw never looks inside a datagram" },
    { "source_pool", 0, "CIDR", GROUP_ROUTE, IN_SERVERS, ROUTE(source_pool), &type_source_pool,
      "Give each client an address of its own at the server: a range, auto or off" },
    { "source_pool_key", 0, "TEXT", GROUP_ROUTE, IN_SERVERS, ROUTE(source_pool), &type_pool_key,
      "The secret that picks those addresses, in place of this machine's own" },
    { "proxy_protocol", 0, NULL, GROUP_ROUTE, IN_SERVERS, ROUTE(proxy_protocol), &type_switch,
      "Put a PROXY v2 header with the client's address on each datagram to the server" },

    { "timeout", 't', "SECONDS", GROUP_LIMITS, IN_REAL, ROUTE(timeout_ns), &type_seconds,
      "Drop a session after this long without traffic" },
    { "max_sessions", 'm', "N", GROUP_LIMITS, IN_REAL, ROUTE(max_sessions), &type_session_cap,
      "The most sessions on a route" },
    { "max_sessions_per_ip", 0, "N", GROUP_LIMITS, IN_PUBLIC, ROUTE(max_sessions_per_ip), &type_cap,
      "The most sessions from one address; 0 for no cap" },
    { "max_packet_rate", 0, "N", GROUP_LIMITS, IN_PUBLIC, ROUTE(max_packet_rate), &type_cap,
      "The most datagrams a second from one client; 0 for no cap" },
    { "allow", 0, "CIDR", GROUP_LIMITS, IN_SERVERS, ROUTE(allow), &type_ranges,
      "Serve only these clients" },
    { "deny", 0, "CIDR", GROUP_LIMITS, IN_SERVERS, ROUTE(deny), &type_ranges,
      "Never serve these clients" },
    { "allow_from", 0, "CIDR", GROUP_LIMITS, IN_LAB, ROUTE(allow_from), &type_ranges,
      "Serve these senders, beside loopback" },
    { "allow_to", 0, "CIDR", GROUP_LIMITS, IN_LAB, ROUTE(allow_to), &type_ranges,
      "Serve these destinations, beside loopback" },

    { "netem", 0, "SPEC", GROUP_LINK, IN_ALL, ROUTE(netem), &type_links,
      "The link in both directions, such as delay=50ms,jitter=10ms,loss=2% or preset=4g" },
    { "netem_up", 0, "SPEC", GROUP_LINK, IN_ALL, ROUTE(netem[UP]), &type_link,
      "From client to server, in place of --netem" },
    { "netem_down", 0, "SPEC", GROUP_LINK, IN_ALL, ROUTE(netem[DOWN]), &type_link,
      "From server to client, in place of --netem" },
    { "netem_seed", 0, "N", GROUP_LINK, IN_ALL, ROUTE(seed), &type_seed,
      "Give every packet the same fate again. Without it, a random seed is logged" },
    { "netem_max_bytes", 0, "SIZE", GROUP_LINK, IN_ALL, PROCESS(netem_max_bytes), &type_memory,
      "The most that all links together hold back" },
    { "scenario", 0, "FILE", GROUP_LINK, IN_ALL, ROUTE(scenario), &type_scenario,
      "A TOML timeline of changes to the link" },
    { "report", 0, "FILE", GROUP_LINK, IN_ALL, PROCESS(report_path), &type_path,
      "At exit, write what was asked and what was measured, as JSON" },

    { "inspect", 0, NULL, GROUP_INSPECT, IN_REAL, PROCESS(inspect.enabled), &type_switch,
      "Print a line for each packet. Any --inspect-* flag turns it on too" },
    { "inspect_raw", 0, NULL, GROUP_INSPECT, IN_REAL, PROCESS(inspect.raw), &type_switch,
      "Add each body in hex" },
    { "inspect_json", 0, NULL, GROUP_INSPECT, IN_REAL, PROCESS(inspect.json), &type_switch,
      "Print a JSON object for each message instead" },
    { "inspect_only", 0, "NAMES", GROUP_INSPECT, IN_SERVERS, PROCESS(inspect.only), &type_names,
      "Show only these messages" },
    { "inspect_hide", 0, "NAMES", GROUP_INSPECT, IN_SERVERS, PROCESS(inspect.hide), &type_names,
      "Leave these messages out" },
    { "inspect_secrets", 0, NULL, GROUP_INSPECT, IN_REAL, PROCESS(inspect.secrets), &type_switch,
      "Show passwords and timeout codes" },
    { "record", 0, "FILE", GROUP_INSPECT, IN_ALL, ROUTE(record_path), &type_path,
      "Write the clients' side of the traffic as pcap" },
    { "record_max_size", 0, "SIZE", GROUP_INSPECT, IN_ALL, ROUTE(record_max_bytes), &type_size,
      "Stop recording at this size" },

    { "portal", 0, NULL, GROUP_DDNET, 0, FURTHER_ROUTE(ddnet), &type_portal,
      "The tuning that sends a player from the hub to this route" },
    { "public_port", 0, "PORT", GROUP_DDNET, IN_RELAY, ROUTE(ddnet.public_port), &type_port,
      "The port that players are redirected to, if a port forward stands in front" },
    { "unique_names", 0, "BOOL", GROUP_DDNET, IN_RELAY, ROUTE(ddnet.unique_names), &type_switch,
      "Keep players' names unique across routes and instances" },
    { "rcon_scope", 0, "SCOPE", GROUP_DDNET, IN_RELAY, ROUTE(ddnet.rcon_scope), &type_rcon_scope,
      "How far the proxy_* commands of the server's staff reach: all, route or none" },
    { "rcon_levels", 0, NULL, GROUP_DDNET, 0, ROUTE(ddnet.rcon_roles), &type_rcon_levels,
      "What helpers, moderators, admins and other roles may do" },

    { "game", 0, "NAME", GROUP_IDTECH3, IN_SERVERS, ROUTE(idtech3.game), &type_game,
      "Picks the heartbeat and the masters: et, quake3, openarena, rtcw or urbanterror" },
    { "master", 0, "HOST:PORT", GROUP_IDTECH3, IN_SERVERS, ROUTE(idtech3), &type_masters,
      "Announce to these masters, or to none, in place of the game's own" },
    { "heartbeat_interval", 0, "SECONDS", GROUP_IDTECH3, IN_SERVERS, ROUTE(idtech3.heartbeat_ns),
      &type_seconds, "How often to probe the server and announce it" },
    { "rcon_from", 0, "CIDR", GROUP_IDTECH3, IN_SERVERS, ROUTE(idtech3.rcon_from), &type_ranges,
      "Let rcon pass from these addresses" },
    { "no_punkbuster", 0, NULL, GROUP_IDTECH3, IN_SERVERS, ROUTE(idtech3.punkbuster), &type_negated,
      "Drop PunkBuster's PB_ packets" },
    { "no_query_cache", 0, NULL, GROUP_IDTECH3, IN_SERVERS, ROUTE(idtech3.query_cache),
      &type_negated, "Forward getinfo and getstatus instead of answering them" },
    { "control", 0, "ADDR", GROUP_IDTECH3, IN_ET, PROCESS(et.control), &type_control,
      "Serve the control API here, with the token in ETRELAY_CONTROL_TOKEN" },
    { "ports", 0, "FIRST-LAST", GROUP_IDTECH3, IN_ET, PROCESS_RELOADED(et), &type_control_ports,
      "The public ports that servers may register" },

    { "state_dir", 0, "DIR", GROUP_STORE, IN_SERVERS, PROCESS(state_dir), &type_path,
      "Keep bans, mutes and registered servers here across restarts" },
    { "nats", 0, "URL", GROUP_STORE, IN_SERVERS, PROCESS(nats_url), &type_nats_url,
      "Share bans, mutes and names through NATS JetStream" },
    { "instance", 0, "NAME", GROUP_STORE, IN_SERVERS, PROCESS(instance), &type_instance,
      "This instance's name on NATS" },
    { "no_record_inputs", 0, NULL, GROUP_STORE, IN_SERVERS, PROCESS(record_inputs), &type_negated,
      "Do not publish DDNet players' inputs to NATS" },

    { "admin", 0, "ADDR", GROUP_PROCESS, IN_ALL, PROCESS(admin), &type_admin,
      "Serve the admin API, metrics and dashboard here, with the token in MIDLANE_ADMIN_TOKEN" },
    { "workers", 0, "N", GROUP_PROCESS, IN_SERVERS, PROCESS(workers), &type_workers,
      "Packet threads, or auto. A route lives on one of them" },
    { "offload", 0, "WHEN", GROUP_PROCESS, IN_SERVERS, PROCESS(offload), &type_offload,
      "Forward raw routes in the kernel: off, auto or on" },

    { "log_level", 0, "LEVEL", GROUP_LOG, IN_ALL, PROCESS_RELOADED(log.level), &type_log_level,
      "off, error, warn, info or debug. Without it, MIDLANE_LOG or else RUST_LOG decides" },
    { "debug", 0, NULL, GROUP_LOG, IN_ALL, PROCESS_RELOADED(log.level), &type_debug,
      "The same as --log-level debug" },
    { "log_format", 0, "FORMAT", GROUP_LOG, IN_ALL, PROCESS(log.format), &type_log_format,
      "text or json" },
    { "log_payload", 0, NULL, GROUP_LOG, IN_ALL, PROCESS(log_payload), &type_switch,
      "Dump each datagram in hex at the debug level, secrets included" },
    { "no_color", 0, NULL, GROUP_LOG, IN_ALL, PROCESS(log.no_color), &type_switch,
      "No colour, even on a terminal. NO_COLOR does the same" },
};
/* clang-format on */

const size_t option_count = ARRAY_LEN(option_rows);

struct flag_name flag_name_of(const char *key)
{
    struct flag_name name;

    text_copy(name.text, sizeof name.text, key);
    for (char *c = strchr(name.text, '_'); c; c = strchr(c, '_'))
        *c = '-';
    return name;
}

const struct option_row *option_find(const char *key)
{
    for (size_t i = 0; i < option_count; i++)
        if (strcmp(option_rows[i].key, key) == 0)
            return &option_rows[i];
    return NULL;
}

bool option_is_flag(const struct option_row *option, enum config_mode mode)
{
    return option->modes & 1U << mode;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool option_needs_restart(const struct option_row *option, const struct config *running,
                          const struct config *next)
{
    const void *before;
    const void *after;

    if (option->restart.size == 0)
        return false;
    before = (const char *)running + option->offset;
    after = (const char *)next + option->offset;
    if (option->type->same)
        return !option->type->same(before, after);
    if (option->restart.is_text)
        return !same_text(*(char *const *)before, *(char *const *)after);
    return memcmp(before, after, option->restart.size) != 0;
}

json_t *option_show(const struct option_row *option, const struct config *config,
                    const struct route_spec *route)
{
    const char *owner = option->scope == SCOPE_PROCESS ? (const char *)config : (const char *)route;

    return option->type->show ? option->type->show(owner + option->offset) : json_null();
}
