/* GET /v1/history */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_list_history;
