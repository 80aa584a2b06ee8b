/* /v1/routes and /v1/reload */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_list_routes, admin_add_route, admin_show_route, admin_remove_route;
admin_handler admin_reload;
