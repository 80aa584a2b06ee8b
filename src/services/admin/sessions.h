/* /v1/sessions */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_list_sessions, admin_show_session;
