/* /v1/bans: the bans as a file's lines, in and out. */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_import_bans, admin_export_bans;

/* Forgets a list that has not arrived whole. */
void admin_drop_upload(struct admin *admin);
