/* /metrics, in Prometheus's text format. Routes' names need no escaping, and no player is named. */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_metrics;
