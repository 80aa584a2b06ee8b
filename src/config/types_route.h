/* The kinds of value of a route's addresses and links. Private to src/config. */
#pragma once

#include "options/types.h"

extern const struct option_type type_route_name, type_listen, type_server, type_backups, type_probe,
    type_server_timeout, type_protocol, type_source_pool, type_pool_key, type_dscp,
    type_proxy_protocol, type_links, type_link, type_seed, type_scenario;

/* "27000" or "27000-27019". */
bool parse_ports(const char *text, uint16_t *first, uint16_t *last, struct error *err);
