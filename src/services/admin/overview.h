/* The small calls that only read: /healthz, /v1/stats, /v1/presets and /v1/rules. */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_health, admin_stats, admin_presets, admin_rules;
