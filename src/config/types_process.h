/* The kinds of value that belong to the process rather than to a route. Private to src/config. */
#pragma once

#include "options/types.h"

extern const struct option_type type_names, type_control_ports, type_nats_url, type_instance,
    type_api_addr, type_workers, type_offload, type_hold, type_log_level, type_debug,
    type_log_format;
