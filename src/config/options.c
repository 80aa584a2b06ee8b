#include "config/options.h"

#include "base/json.h"
#include "config/named_links.h"
#include "config/types_access.h"
#include "config/types_process.h"
#include "config/types_route.h"
#include "games/game.h"

#include <string.h>

/* config_load() takes this one before any other, and it has no field. */
static const struct option_type type_config = { SHAPE_TEXT };

/* The options of no game. Applied in this order, so a later row may refine an earlier. */
/* clang-format off */
#define ROUTE(member) SCOPE_ROUTE, { OPTION_MEMBER(struct route_spec, member) }
#define OWN_ROUTE(member) SCOPE_OWN_ROUTE, { OPTION_MEMBER(struct route_spec, member) }
#define FURTHER_ROUTE(member) SCOPE_FURTHER_ROUTE, { OPTION_MEMBER(struct route_spec, member) }
#define ONLY_FLAG SCOPE_FLAG, { 0 }
#define AT_START(member) SCOPE_PROCESS, { OPTION_MEMBER(struct config, member), .needs_restart = true }
#define RELOADED(member) SCOPE_PROCESS, { OPTION_MEMBER(struct config, member) }

static const struct option_row leading_rows[] = {
    { "name", 0, "NAME", GROUP_ROUTE, 0, FURTHER_ROUTE(name), &type_route_name,
      "What rules, moderators and the API call the route", "main" },
    { "listen", 'l', "HOST:PORT", GROUP_ROUTE, IN_PUBLIC | 1 << MODE_DEMO, OWN_ROUTE(listen),
      &type_listen, "Where clients connect. [::] is dual stack, and port 0 picks a port",
      "0.0.0.0:8303" },
    { "server", 's', "HOST:PORT", GROUP_ROUTE, IN_SERVERS, OWN_ROUTE(server), &type_server,
      "The game server. It and --listen may be equal port ranges, such as 10.0.0.2:27000-27019" },
    { "backup_server", 0, "HOST:PORT", GROUP_ROUTE, IN_SERVERS, OWN_ROUTE(backups), &type_backups,
      "Where new sessions go while the servers before it are down" },
    { "probe", 0, "HEX", GROUP_ROUTE, IN_SERVERS, ROUTE(probe), &type_probe,
      "A datagram that the server always answers, to see whether it is up" },
    { "server_timeout", 0, "SECONDS", GROUP_ROUTE, IN_SERVERS, ROUTE(server_timeout_ns),
      &type_server_timeout,
      "How long players wait for a silent server before they are moved or closed. Unset, it is "
      "3.5 where a backup or fallback takes them, and otherwise 30" },
    { "config", 'c', "FILE", GROUP_ROUTE, IN_SERVERS, ONLY_FLAG, &type_config,
      "A TOML file with these settings, more routes and rules. Flags override it" },
    { "protocol", 0, "NAME", GROUP_ROUTE, IN_RELAY, ROUTE(game), &type_protocol,
      "raw never looks inside a datagram" },
    { "source_pool", 0, "CIDR", GROUP_ROUTE, IN_SERVERS, ROUTE(source_pool), &type_source_pool,
      "Give each client an address of its own at the server: a range, auto or off", "auto" },
    { "source_pool_key", 0, "TEXT", GROUP_ROUTE, IN_SERVERS, ROUTE(source_pool), &type_pool_key,
      "The secret that picks those addresses, in place of this machine's own" },
    { "proxy_protocol", 0, NULL, GROUP_ROUTE, IN_SERVERS, ROUTE(proxy_protocol), &type_proxy_protocol,
      "Put a PROXY v2 header with the client's address on each datagram to the server, or with "
      "=first only until it answers" },
    { "proxy_protocol_from", 0, "CIDR", GROUP_ROUTE, IN_SERVERS, ROUTE(proxy_protocol_from),
      &type_ranges, "Proxies in front, whose PROXY headers say who the client is" },
    { "replies_from", 0, "CIDR", GROUP_ROUTE, IN_SERVERS, ROUTE(replies_from), &type_ranges,
      "Also take the server's replies from these addresses, on any port" },
    { "dscp", 0, "N", GROUP_ROUTE, IN_SERVERS, ROUTE(dscp), &type_dscp,
      "Send every datagram in this class, 0 to 63, in place of its own. ECN is kept" },
    { "dont_fragment", 0, NULL, GROUP_ROUTE, IN_SERVERS, ROUTE(dont_fragment), &type_switch,
      "Lose what is too large for the path, for a game that probes for its size" },

    { "timeout", 't', "SECONDS", GROUP_LIMITS, IN_REAL, ROUTE(timeout_ns), &type_seconds,
      "Drop a session after this long without traffic", "60" },
    { "max_sessions", 'm', "N", GROUP_LIMITS, IN_REAL, ROUTE(max_sessions), &type_session_cap,
      "The most sessions on a route", "4096" },
    { "max_sessions_per_ip", 0, "N", GROUP_LIMITS, IN_PUBLIC, ROUTE(max_sessions_per_ip), &type_cap,
      "The most sessions from one address; 0 for no cap" },
    { "max_packet_rate", 0, "N", GROUP_LIMITS, IN_PUBLIC, ROUTE(max_packet_rate), &type_cap,
      "The most datagrams a second from one client; 0 for no cap" },
    { "allow", 0, "CIDR", GROUP_LIMITS, IN_SERVERS, ROUTE(access.lists[ACCESS_ALLOW].written),
      &type_inline_list, "Serve only these clients" },
    { "allow_file", 0, "FILE", GROUP_LIMITS, IN_SERVERS, ROUTE(access.lists[ACCESS_ALLOW].files),
      &type_file_list, "The same from a file, an address or range a line. A reload reads it again" },
    { "deny", 0, "CIDR", GROUP_LIMITS, IN_SERVERS, ROUTE(access.lists[ACCESS_DENY].written),
      &type_inline_list, "Never serve these clients" },
    { "deny_file", 0, "FILE", GROUP_LIMITS, IN_SERVERS, ROUTE(access.lists[ACCESS_DENY].files),
      &type_file_list, "The same from a file, such as a published blocklist" },
    { "exempt", 0, "CIDR", GROUP_LIMITS, IN_SERVERS, ROUTE(access.lists[ACCESS_EXEMPT].written),
      &type_inline_list, "Clients for whom --deny and --deny-file do not hold" },
    { "deny_reason", 0, "TEXT", GROUP_LIMITS, IN_SERVERS, ROUTE(access.deny_reason),
      &type_deny_reason, "Shown to players whom these lists shut out, where the game has a way" },
    { "allow_from", 0, "CIDR", GROUP_LIMITS, IN_LAB, ROUTE(allow_from), &type_ranges,
      "Serve these senders, beside loopback" },
    { "allow_to", 0, "CIDR", GROUP_LIMITS, IN_LAB, ROUTE(allow_to), &type_ranges,
      "Serve these destinations, beside loopback" },

    { "netem", 0, "SPEC", GROUP_LINK, IN_ALL, ROUTE(netem), &type_links,
      "The link in both directions, such as delay=50ms,loss=2% or preset=4g, or in tc's words" },
    { "netem_up", 0, "SPEC", GROUP_LINK, IN_ALL, ROUTE(netem[UP]), &type_link,
      "From client to server, in place of --netem" },
    { "netem_down", 0, "SPEC", GROUP_LINK, IN_ALL, ROUTE(netem[DOWN]), &type_link,
      "From server to client, in place of --netem" },
    { "link", 0, "NAME:SPEC", GROUP_LINK, IN_REAL, ROUTE(links), &type_named_links,
      "A link of its own for processes with MIDLANE_LINK=NAME, or for a [[link]]'s clients" },
    { "netem_seed", 0, "N", GROUP_LINK, IN_ALL, ROUTE(seed), &type_seed,
      "Give every packet the same fate again. Without it, a random seed is logged" },
    { "netem_max_bytes", 0, "SIZE", GROUP_LINK, IN_ALL, AT_START(netem_max_bytes), &type_size,
      "The most that all links together hold back", "256MiB" },
    { "netem_precise", 0, NULL, GROUP_LINK, IN_ALL, AT_START(netem_precise), &type_switch,
      "Keep delays to within microseconds, by spinning before each packet. Can take a whole core" },
    { "scenario", 0, "FILE", GROUP_LINK, IN_ALL, ROUTE(scenario), &type_scenario,
      "A TOML timeline of changes to the link" },
    { "report", 0, "FILE", GROUP_LINK, IN_ALL, AT_START(report_path), &type_path,
      "At exit, write what was asked and what was measured, as JSON" },
    { "report_html", 0, "FILE", GROUP_LINK, IN_ALL, AT_START(report_html_path), &type_path,
      "At exit, write a page with each client's delay, loss and rate over time" },

    { "inspect", 0, NULL, GROUP_INSPECT, IN_REAL, AT_START(inspect.enabled), &type_switch,
      "Print a line for each packet. Any --inspect-* flag turns it on too" },
    { "inspect_raw", 0, NULL, GROUP_INSPECT, IN_REAL, AT_START(inspect.raw), &type_switch,
      "Add each body in hex" },
    { "inspect_json", 0, NULL, GROUP_INSPECT, IN_REAL, AT_START(inspect.json), &type_switch,
      "Print a JSON object for each message instead" },
    { "inspect_only", 0, "NAMES", GROUP_INSPECT, IN_SERVERS, AT_START(inspect.only), &type_names,
      "Show only these messages" },
    { "inspect_hide", 0, "NAMES", GROUP_INSPECT, IN_SERVERS, AT_START(inspect.hide), &type_names,
      "Leave these messages out" },
    { "inspect_secrets", 0, NULL, GROUP_INSPECT, IN_REAL, AT_START(inspect.secrets), &type_switch,
      "Show passwords and timeout codes" },
    { "record", 0, "FILE", GROUP_INSPECT, IN_ALL, OWN_ROUTE(record_path), &type_path,
      "Write the clients' side of the traffic as pcap" },
    { "record_max_size", 0, "SIZE", GROUP_INSPECT, IN_ALL, ROUTE(record_max_bytes), &type_size,
      "Stop recording at this size", "1GiB" },
};

static const struct option_row trailing_rows[] = {
    { "control", 0, "ADDR", GROUP_GAME, IN_ET, AT_START(et.control), &type_api_addr,
      "Serve the control API here, with the token in ETRELAY_CONTROL_TOKEN" },
    { "ports", 0, "FIRST-LAST", GROUP_GAME, IN_ET, RELOADED(et), &type_control_ports,
      "The public ports that servers may register", "27960-27969" },

    { "state_dir", 0, "DIR", GROUP_STORE, IN_SERVERS, AT_START(state_dir), &type_path,
      "Keep bans, mutes and registered servers here across restarts" },
    { "resume_dir", 0, "DIR", GROUP_STORE, IN_SERVERS, AT_START(resume_dir), &type_path_or_off,
      "Keep players here through a crash or a restart by SIGUSR1, or off. Unset, it is "
      "$RUNTIME_DIRECTORY" },
    { "history_days", 0, "N", GROUP_STORE, IN_SERVERS, AT_START(history_days), &type_days,
      "Remember kicks, bans, mutes, moves and lifts for this long; 0 for no history", "90" },
    { "nats", 0, "URL", GROUP_STORE, IN_SERVERS, AT_START(nats_url), &type_nats_url,
      "Share bans, mutes and names through NATS JetStream" },
    { "instance", 0, "NAME", GROUP_STORE, IN_SERVERS, AT_START(instance), &type_instance,
      "This instance's name on NATS", "proxy" },
    { "no_record_inputs", 0, NULL, GROUP_STORE, IN_SERVERS, AT_START(record_inputs), &type_negated,
      "Do not publish DDNet players' inputs to NATS", "false" },

    { "hold", 0, "WAY", GROUP_PROCESS, IN_RUN, AT_START(run.hold), &type_hold,
      "How to hold the program: shim, namespace, or auto for the one that fits", "auto" },
    { "strict", 0, NULL, GROUP_PROCESS, IN_RUN, AT_START(run.strict), &type_switch,
      "Exit with 125 if no datagram crossed the link, or a process used UDP past it" },
    { "deadline", 0, "SECONDS", GROUP_PROCESS, IN_RUN, AT_START(run.deadline_ns), &type_seconds,
      "End the program and its children after this long, and exit with 124" },
    { "admin", 0, "ADDR", GROUP_PROCESS, IN_ALL, AT_START(admin), &type_api_addr,
      "Serve the admin API, metrics and dashboard here, with the token in MIDLANE_ADMIN_TOKEN" },
    { "workers", 0, "N", GROUP_PROCESS, IN_SERVERS, AT_START(workers), &type_workers,
      "Packet threads, or auto. A route lives on one of them", "1" },
    { "offload", 0, "WHEN", GROUP_PROCESS, IN_SERVERS, AT_START(offload), &type_offload,
      "Forward players' traffic in the kernel: off, auto or on", "off" },
    { "wait_for_network", 0, NULL, GROUP_PROCESS, IN_SERVERS, RELOADED(wait_for_network), &type_switch,
      "Let a route wait for a name, address or pool that is not there yet, while the others run" },

    { "log_level", 0, "LEVEL", GROUP_LOG, IN_ALL, RELOADED(log.level), &type_log_level,
      "off, error, warn, info or debug. Without it, MIDLANE_LOG or else RUST_LOG decides", "info" },
    { "debug", 0, NULL, GROUP_LOG, IN_ALL, RELOADED(log.level), &type_debug,
      "The same as --log-level debug" },
    { "log_format", 0, "FORMAT", GROUP_LOG, IN_ALL, AT_START(log.format), &type_log_format,
      "text or json", "text" },
    { "log_payload", 0, NULL, GROUP_LOG, IN_ALL, AT_START(log_payload), &type_switch,
      "Dump each datagram in hex at the debug level, secrets included" },
    { "no_color", 0, NULL, GROUP_LOG, IN_ALL, AT_START(log.no_color), &type_switch,
      "No colour, even on a terminal. NO_COLOR does the same" },
};
/* clang-format on */

static const struct option_table options_before_games = { leading_rows, ARRAY_LEN(leading_rows) };
static const struct option_table options_after_games = { trailing_rows, ARRAY_LEN(trailing_rows) };

const struct option_row *option_at(size_t index)
{
    const struct option_table *table = &options_before_games;

    for (size_t next = 0; index >= table->count; next++) {
        if (table == &options_after_games)
            return NULL;
        index -= table->count;
        table = game_list[next] ? &game_list[next]->options : &options_after_games;
    }
    return &table->rows[index];
}

const struct option_row *option_find(const char *key)
{
    const struct option_row *option;
    size_t i = 0;

    while ((option = option_at(i)) && strcmp(option->key, key) != 0)
        i++;
    return option;
}

void *option_field(const struct option_row *option, const struct config *config,
                   const struct route_spec *route)
{
    char *owner = option->scope == SCOPE_PROCESS ? (char *)config : (char *)route;

    if (option->field.in_settings)
        owner = game_settings(option->field.game, route);
    return owner + option->field.offset;
}

void option_write_help(struct writer *w, const struct option_row *option)
{
    for (size_t i = 0; option->type == &type_protocol && game_list[i]; i++)
        writer_printf(w, "%s%s", game_list[i]->name,
                      !game_list[i + 1]  ? ". "
                      : game_list[i + 2] ? ", "
                                         : " or ");
    writer_text(w, option->help);
}

bool option_needs_restart(const struct option_row *option, const struct config *running,
                          const struct config *next)
{
    const void *before;
    const void *after;

    if (!option->field.needs_restart)
        return false;
    before = option_field(option, running, NULL);
    after = option_field(option, next, NULL);
    if (option->type->same)
        return !option->type->same(before, after);
    return memcmp(before, after, option->field.size) != 0;
}

json_t *option_show(const struct option_row *option, const struct config *config,
                    const struct route_spec *route)
{
    const void *field = option_field(option, config, route);

    if (option->type->choices)
        return json_text(option->type->choices[*(const unsigned *)field]);
    return option->type->show ? option->type->show(field) : json_null();
}
