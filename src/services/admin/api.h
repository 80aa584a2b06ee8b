/* The admin service's state, and the handlers that its table of calls points to. */
#pragma once

#include "control/control.h"
#include "services/admin/bodies.h"
#include "services/admin/token.h"
#include "services/lists.h"

/* What the relay does not know about a running route. */
struct route_note {
    uint64_t id;
    bool made_here;
    enum health announced;
};

struct admin {
    struct control *control;
    struct http_server *server;
    struct admin_token token;
    bool token_was_made;
    bool serving;
    uint64_t started_ns;
    int64_t started_ms; /* Unix time. */

    struct watcher watcher;
    struct list streams;
    size_t stream_count;
    struct event *ticker; /* Each second. */
    unsigned ticks;
    uint64_t events_lost; /* As last told to the streams. */
    uint64_t messages_lost;

    size_t note_count;
    struct route_note notes[ROUTES_MAX];
};

enum admin_access { ACCESS_TOKEN, ACCESS_PUBLIC };

extern const struct http_route admin_calls[];
extern const size_t admin_call_count;

/* NULL for a route that does not run. */
struct route_note *admin_note(struct admin *admin, uint64_t route_id);

/* common.c. Those that return false or NULL have answered the call. */

struct route *admin_find_route(struct admin *admin, struct http_call *call, const char *name,
                               const char *field);
/* `field` is NULL for the path's own. */
bool admin_parse_id(struct http_call *call, const char *text, const char *field, uint64_t *id);
/* On success the caller ends `found`, which has exactly one item, with session_list_fini(). */
bool admin_find_session(struct admin *admin, struct http_call *call, uint64_t id, const char *field,
                        struct session_list *found);
/* From the query's `field`. */
bool admin_read_range(struct http_call *call, const char *field, bool *given, struct cidr *range);
/* From the query's `route` and `ip`. */
bool admin_read_selector(struct http_call *call, struct selector *filter);
/* The same, where the route must exist. */
bool admin_read_filter(struct admin *admin, struct http_call *call, struct selector *filter);
void admin_complain(struct http_call *call, const struct field_error *field_error);
/* For a call that takes no fields. */
bool admin_check_no_body(struct http_call *call);
/* A command in the caller's name. */
struct command admin_command(const struct http_call *call, enum command_kind kind);
bool admin_succeeded(struct http_call *call, const struct command_result *result);
/* Submits a command that ends at once. */
bool admin_run(struct admin *admin, struct http_call *call, const struct command *command);
/* Submits COMMAND_SET_LINK with the body's links, or COMMAND_RESTORE_LINK. */
bool admin_change_link(struct admin *admin, struct http_call *call, enum command_kind kind,
                       const struct selector *target);

/* NULL without memory. */
json_t *admin_sanction_json(const struct sanction *sanction);

/* Each takes the struct admin. */
typedef void admin_handler(struct http_call *call, void *arg);

admin_handler admin_list_routes, admin_add_route, admin_show_route, admin_remove_route;
admin_handler admin_set_route_link, admin_restore_route_link, admin_drain, admin_undrain;
admin_handler admin_reload;
admin_handler admin_list_sessions, admin_show_session, admin_kick, admin_move;
admin_handler admin_set_session_link, admin_restore_session_link;
admin_handler admin_list_sanctions, admin_add_sanction, admin_lift_sanction;
admin_handler admin_stream_events, admin_metrics;
admin_handler admin_health, admin_stats, admin_presets, admin_dashboard;
