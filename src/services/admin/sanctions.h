/* /v1/sanctions */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_list_sanctions, admin_add_sanction, admin_lift_sanction, admin_lift_range;

json_t *admin_sanction_json(const struct sanction *sanction);
json_t *admin_names_json(const struct name_list *names);
