#include "services/admin/calls.h"

#include "services/admin/bans.h"
#include "services/admin/commands.h"
#include "services/admin/events.h"
#include "services/admin/history.h"
#include "services/admin/metrics.h"
#include "services/admin/overview.h"
#include "services/admin/players.h"
#include "services/admin/routes.h"
#include "services/admin/sanctions.h"
#include "services/admin/sessions.h"
#include "services/admin/upgrade.h"
#include "services/dashboard/files.h"

#include <string.h>

/* Those that no command's row names. A test holds them against docs/openapi.yaml. */
static const struct http_route own_calls[] = {
    { "GET", "/healthz", admin_health, ACCESS_PUBLIC },
    { "GET", "/metrics", admin_metrics },
    { "GET", "/v1/stats", admin_stats },
    { "GET", "/v1/presets", admin_presets },
    { "GET", "/v1/rules", admin_rules },
    { "GET", "/v1/routes", admin_list_routes },
    { "POST", "/v1/routes", admin_add_route },
    { "GET", "/v1/routes/{name}", admin_show_route },
    { "DELETE", "/v1/routes/{name}", admin_remove_route },
    { "GET", "/v1/sessions", admin_list_sessions },
    { "GET", "/v1/sessions/{id}", admin_show_session },
    { "GET", "/v1/sanctions", admin_list_sanctions },
    { "POST", "/v1/sanctions", admin_add_sanction },
    { "DELETE", "/v1/sanctions", admin_lift_range },
    { "DELETE", "/v1/sanctions/{id}", admin_lift_sanction },
    { "GET", "/v1/history", admin_list_history },
    { "GET", "/v1/bans", admin_export_bans },
    { "POST", "/v1/bans", admin_import_bans },
    { "GET", "/v1/players", admin_find_players },
    { "GET", "/v1/events", admin_stream_events },
    { "POST", "/v1/reload", admin_reload },
    { "POST", "/v1/upgrade", admin_upgrade },
    { "GET", "/", dashboard_serve, ACCESS_PUBLIC },
    { "GET", "/{file}", dashboard_serve, ACCESS_PUBLIC },
};

_Static_assert(ARRAY_LEN(own_calls) + (size_t)2 * COMMAND_KINDS <= ADMIN_CALLS_MAX,
               "room for every call");

size_t admin_calls_list(struct http_route calls[ADMIN_CALLS_MAX])
{
    size_t count = ARRAY_LEN(own_calls);

    memcpy(calls, own_calls, sizeof own_calls);
    for (int kind = 0; kind < COMMAND_KINDS; kind++) {
        const struct command_type *row = &command_types[kind];

        if (row->route_path)
            calls[count++] = (struct http_route){ row->method, row->route_path, admin_command_route,
                                                  ACCESS_TOKEN, kind };
        if (row->session_path)
            calls[count++] = (struct http_route){ row->method, row->session_path,
                                                  admin_command_session, ACCESS_TOKEN, kind };
    }
    return count;
}
