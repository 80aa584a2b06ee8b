/* /v1/players */
#pragma once

#include "services/admin/admin.h"

admin_handler admin_find_players;
