/* POST /v1/upgrade, and what of the admin API outlives the program. */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_upgrade;
/* Answers that call, in whichever program learns the result. */
void admin_tell_of_upgrade(struct admin *admin, const struct upgrade_result *result);

void admin_keep(struct control *control, void *state, struct saved *saved);
/* Starts the restored routes that were made through the API. */
bool admin_start_kept_routes(struct admin *admin, struct error *err);
/* Frees what was restored and not used. */
void admin_drop_kept(struct admin *admin);
