/* Serves the dashboard's files, which hold no data and so need no token. */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_dashboard;
