/* Every call of the admin API. */
#pragma once

#include "http/server.h"
#include "model/command.h"

enum admin_access { ACCESS_TOKEN, ACCESS_PUBLIC };
enum { ADMIN_CALLS_MAX = 32 + 2 * COMMAND_KINDS };

/* Returns their number. */
size_t admin_calls_list(struct http_route calls[ADMIN_CALLS_MAX]);
