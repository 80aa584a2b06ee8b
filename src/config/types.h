/* The kinds of value that options take: one parser for each. Private to src/config. */
#pragma once

#include "config/options.h"

enum { RANGES_MAX = 4096 };

/* types_plain.c */
extern const struct option_type type_switch, type_negated, type_seconds, type_session_cap, type_cap,
    type_port, type_size, type_memory, type_path, type_config, type_names;

/* types_route.c */
extern const struct option_type type_route_name, type_listen, type_server, type_protocol,
    type_source_pool, type_pool_key, type_ranges, type_links, type_link, type_seed, type_scenario;

/* types_games.c */
extern const struct option_type type_portal, type_rcon_scope, type_rcon_levels, type_game,
    type_masters;

/* types_process.c */
extern const struct option_type type_control, type_control_ports, type_nats_url, type_instance,
    type_admin, type_workers, type_offload, type_log_level, type_debug, type_log_format;

/* What several of them share. */

bool parse_boolean(const char *text, bool *out, struct error *err);
/* Letters, digits and these marks, up to `max` of them. `out` has room for that and a NUL. */
bool parse_name(const char *text, const char *marks, size_t max, char *out, struct error *err);
/* An address to bind. "localhost" is 127.0.0.1. */
bool parse_local_addr(const char *text, struct addr *out, struct error *err);
/* "27000" or "27000-27019". */
bool parse_ports(const char *text, uint16_t *first, uint16_t *last, struct error *err);
