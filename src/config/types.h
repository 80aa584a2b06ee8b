/* The kinds of value that only the program's own rows take. Private to src/config. */
#pragma once

#include "config/config.h"
#include "options/types.h"

/* types_route.c */
extern const struct option_type type_route_name, type_listen, type_server, type_protocol,
    type_source_pool, type_pool_key, type_links, type_link, type_seed, type_scenario;

/* types_process.c */
extern const struct option_type type_config, type_names, type_control, type_control_ports,
    type_nats_url, type_instance, type_admin, type_workers, type_offload, type_log_level,
    type_debug, type_log_format;

/* An address to bind. "localhost" is 127.0.0.1. */
bool parse_local_addr(const char *text, struct addr *out, struct error *err);
/* "27000" or "27000-27019". */
bool parse_ports(const char *text, uint16_t *first, uint16_t *last, struct error *err);
