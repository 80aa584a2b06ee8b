#include "services/admin/admin.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "control/routes.h"
#include "services/admin/bans.h"
#include "services/admin/events.h"
#include "services/admin/upgrade.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { BODY_MAX = 256 * 1024, CONNECTIONS_MAX = 128, IDLE_MS = 30000 };

struct route_note *admin_note(struct admin *admin, uint64_t route_id)
{
    for (size_t i = 0; i < admin->note_count; i++)
        if (admin->notes[i].id == route_id)
            return &admin->notes[i];
    return NULL;
}

static bool admit(struct http_call *call, const struct http_route *route, void *arg)
{
    const struct admin *admin = arg;
    bool is_public = route && route->access == ACCESS_PUBLIC;

    if (!is_public && !http_bearer(call))
        return http_fail(call, 401,
                         "this needs the admin token (send Authorization: Bearer TOKEN)");
    if (!is_public && !http_bearer_is(call, admin->token.text))
        return http_fail(call, 401, "that is not the admin token");
    if (!admin->serving)
        return http_fail(call, 503, "midlane is still starting");
    return true;
}

/* With --wait-for-network, it succeeds without a server while the address is not there. */
static bool listen_for_calls(struct admin *admin, struct error *err)
{
    struct http_settings settings = {
        .listen = admin->address,
        .routes = admin->calls,
        .route_count = admin_calls_list(admin->calls),
        .admit = admit,
        .arg = admin,
        .max_body = BODY_MAX,
        .max_connections = CONNECTIONS_MAX,
        .idle_ms = IDLE_MS,
    };
    struct error cause;

    admin->server = http_server_new(control_base(admin->control), &settings, err);
    if (admin->server)
        return true;
    if (errno != EADDRNOTAVAIL)
        return error_prefix(err, "--admin: ");
    if (control_config(admin->control)->wait_for_network)
        return true;
    cause = *err;
    return error_set(err, "--admin: %s; " CONTROL_WAIT_HINT, cause.text);
}

static void close_admin(struct control *control, void *state)
{
    struct admin *admin = state;

    (void)control;
    events_close(admin);
    admin_drop_upload(admin);
    admin_drop_kept(admin);
    loop_drop(&admin->retry);
    http_server_free(admin->server);
    free(admin);
}

static bool open_admin(struct control *control, void **state, struct error *err)
{
    struct admin *admin;

    if (!control_config(control)->admin.given)
        return true;
    admin = calloc(1, sizeof *admin);
    if (!admin)
        return error_no_memory(err);
    admin->control = control;
    admin->upgrade_socket = -1;
    admin->address = control_config(control)->admin.addr;
    admin->started_ns = clock_now_ns();
    admin->started_ms = clock_unix_ms();
    events_open(admin);
    if (!admin_token_read(&admin->token, err) || !listen_for_calls(admin, err)) {
        close_admin(control, admin);
        return false;
    }
    admin->token_was_made = admin->token.text[0] == '\0';
    if (admin->token_was_made)
        admin_token_make(&admin->token);
    *state = admin;
    return true;
}

/* Past the log, since no log level may hide the only way in. A browser keeps a fragment to itself.
 */
static void print_link(const struct admin *admin, struct addr address, enum log_format format)
{
    char link[ADMIN_TOKEN_MAX + 128];

    if (ip_is_any(&address.ip))
        address.ip = ip_from_v4(INADDR_LOOPBACK);
    snprintf(link, sizeof link, "http://%s/%s%s", addr_text(&address).text,
             admin->token_was_made ? "#token=" : "",
             admin->token_was_made ? admin->token.text : "");
    if (format == LOG_JSON)
        log_line(LOG_INFO, "dashboard", (struct log_field[]){ FIELD_TEXT("url", link), FIELD_END });
    else
        fprintf(stderr, "Dashboard: %s\n", link);
}

static const struct timeval retry_interval = { .tv_sec = 2 };

static void start_serving(struct admin *admin)
{
    const struct config *config = control_config(admin->control);
    struct addr address;

    admin->serving = true;
    address = http_server_address(admin->server);
    if (!ip_is_loopback(&address.ip))
        log_warn("the admin API listens beyond loopback, and its token travels unencrypted",
                 FIELD_ADDR("admin", &address));
    /* The demo picks its own port and may show no log. */
    if (admin->token_was_made || config->mode == MODE_DEMO)
        print_link(admin, address, config->log.format);
    log_info("admin listening", FIELD_ADDR("listen", &address));
}

static void on_retry(LOOP_ARG)
{
    struct admin *admin = arg;
    struct error err;

    if (!listen_for_calls(admin, &err) && !admin->has_failed) {
        log_error("the admin API cannot start yet", FIELD_TEXT("error", err.text));
        admin->has_failed = true;
    }
    if (admin->server)
        start_serving(admin);
    else
        evtimer_add(admin->retry, &retry_interval);
}

static bool start_admin(struct control *control, void *state, struct error *err)
{
    struct admin *admin = state;

    if (!admin_start_kept_routes(admin, err))
        return false;
    if (checkpoint_is_check(control_checkpoint(control)))
        return true;
    if (admin->server) {
        start_serving(admin);
        return true;
    }
    admin->retry = evtimer_new(control_base(control), on_retry, admin);
    evtimer_add(admin->retry, &retry_interval);
    log_warn("admin waiting", FIELD_ADDR("listen", &admin->address));
    return true;
}

const struct service admin_service = { open_admin, start_admin, close_admin,
                                       admin_keep, PART_ADMIN,  .starts_routes = true };
