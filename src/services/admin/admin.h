/* --admin: the admin API, the metrics and the dashboard. docs/openapi.yaml describes the calls. */
#pragma once

#include "control/service.h"

extern const struct service admin_service;
