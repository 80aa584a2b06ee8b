/* Every call of the admin API. A test holds this table against docs/openapi.yaml. */
#include "services/admin/api.h"

const struct http_route admin_calls[] = {
    { "GET", "/healthz", admin_health, ACCESS_PUBLIC },
    { "GET", "/metrics", admin_metrics },
    { "GET", "/v1/stats", admin_stats },
    { "GET", "/v1/presets", admin_presets },
    { "GET", "/v1/routes", admin_list_routes },
    { "POST", "/v1/routes", admin_add_route },
    { "GET", "/v1/routes/{name}", admin_show_route },
    { "DELETE", "/v1/routes/{name}", admin_remove_route },
    { "PUT", "/v1/routes/{name}/netem", admin_set_route_link },
    { "DELETE", "/v1/routes/{name}/netem", admin_restore_route_link },
    { "PUT", "/v1/routes/{name}/drain", admin_drain },
    { "DELETE", "/v1/routes/{name}/drain", admin_undrain },
    { "GET", "/v1/sessions", admin_list_sessions },
    { "GET", "/v1/sessions/{id}", admin_show_session },
    { "PUT", "/v1/sessions/{id}/netem", admin_set_session_link },
    { "DELETE", "/v1/sessions/{id}/netem", admin_restore_session_link },
    { "POST", "/v1/sessions/{id}/kick", admin_kick },
    { "POST", "/v1/sessions/{id}/move", admin_move },
    { "GET", "/v1/sanctions", admin_list_sanctions },
    { "POST", "/v1/sanctions", admin_add_sanction },
    { "DELETE", "/v1/sanctions/{id}", admin_lift_sanction },
    { "GET", "/v1/events", admin_stream_events },
    { "POST", "/v1/reload", admin_reload },
    { "GET", "/", admin_dashboard, ACCESS_PUBLIC },
    { "GET", "/{file}", admin_dashboard, ACCESS_PUBLIC },
};

const size_t admin_call_count = ARRAY_LEN(admin_calls);
