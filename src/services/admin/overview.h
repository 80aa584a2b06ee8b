/* The small calls that only read: /healthz, /v1/stats and /v1/presets. */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_health, admin_stats, admin_presets;
