/* Every call of the admin API. */
#pragma once

#include "http/server.h"

enum admin_access { ACCESS_TOKEN, ACCESS_PUBLIC };

/* The caller frees them. NULL without memory. */
struct http_route *admin_calls_new(size_t *count);
