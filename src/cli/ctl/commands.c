#include "cli/ctl/commands.h"

#include "base/json.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/ctl/answer.h"
#include "cli/ctl/routes.h"
#include "cli/ctl/sessions.h"

#include <stdio.h>

/* From --reason, and the arguments from `first` on. JSON's null if there is none. */
static json_t *reason_json(const struct ctl *ctl, size_t first)
{
    /* Past what the API takes, so that it is the API that refuses a long one. */
    char reason[2 * REASON_MAX] = "";
    size_t len = 0;

    if (ctl->flags[CTL_REASON])
        len = (size_t)snprintf(reason, sizeof reason, "%s", ctl->flags[CTL_REASON]);
    for (size_t i = first; i < ctl->argument_count && len < sizeof reason; i++)
        len += (size_t)snprintf(&reason[len], sizeof reason - len, "%s%s", len ? " " : "",
                                ctl->arguments[i]);
    return len ? json_text(reason) : json_null();
}

json_t *ctl_command_body(struct ctl *ctl)
{
    unsigned takes = command_types[ctl->kind].takes;
    uint64_t duration_ns = 0;
    size_t next = 1;
    json_t *body;

    if (ctl->flags[CTL_FOR] &&
        !parse_duration(ctl->flags[CTL_FOR], 60 * NS_PER_S, &duration_ns, &ctl->err)) {
        ctl_misused(ctl, "--for %s", ctl->err.text);
        return NULL;
    }
    body = json_object();
    if (takes & TAKES_DESTINATION)
        json_object_set_new(body, "destination", json_text(ctl->arguments[next++]));
    if (takes & TAKES_DURATION)
        json_object_set_new(body, "seconds", json_real((double)duration_ns / NS_PER_S));
    if (takes & TAKES_REBIND)
        json_object_set_new(body, "address", json_boolean(ctl->given[CTL_ADDRESS]));
    if (takes & TAKES_REASON)
        json_object_set_new(body, "reason", reason_json(ctl, next));
    return body;
}

static void print_done(const struct ctl *ctl, bool at_session, const json_t *body)
{
    struct command command = {
        .kind = ctl->kind,
        .duration_ms = (int64_t)(json_number_value(ctl_member(body, "seconds")) * MS_PER_S),
    };
    char target[128];

    snprintf(target, sizeof target, "%s %s", at_session ? "session" : "route", ctl->arguments[0]);
    text_copy(command.destination, sizeof command.destination, ctl_text(body, "destination"));
    ctl_say(
        "%s",
        command_done_text(&command, target, (size_t)ctl_count(ctl->answer.json, "sessions")).text);
}

bool ctl_command(struct ctl *ctl)
{
    const struct command_type *row = &command_types[ctl->kind];
    const char *target = ctl->arguments[0];
    bool at_session = row->session_path && (!row->route_path || ctl_is_id(target));
    json_t *body = !at_session || ctl_check_session(ctl, target) ? ctl_command_body(ctl) : NULL;
    bool ok;

    ctl_path(ctl, at_session ? row->session_path : row->route_path, target);
    ok = body && ctl_call(ctl, row->method, row->takes ? json_incref(body) : NULL);
    if (ok && !row->done)
        ok = ctl_print_routes(ctl);
    else if (ok && !ctl_printed_json(ctl))
        print_done(ctl, at_session, body);
    json_decref(body);
    return ok;
}

struct link_order {
    const char *target;
    bool is_session;
    const char *up;
    const char *down;
};

/* --route and --session stand in for the first argument, as for a route whose name is a number. */
static bool read_link_order(struct ctl *ctl, struct link_order *order)
{
    const char *route = ctl->flags[CTL_ROUTE];
    const char *session = ctl->flags[CTL_SESSION];
    size_t used = route || session ? 0 : 1;
    const char *both = ctl->argument_count > used ? ctl->arguments[used] : NULL;

    if ((route && session) || ctl->argument_count < used || ctl->argument_count > used + 1)
        return ctl_misused(ctl, "name one route or session (usage: midlane ctl netem ROUTE|ID "
                                "[SPEC])");
    order->target = route ? route : session ? session : ctl->arguments[0];
    order->is_session = session || (!route && ctl_is_id(order->target));
    order->up = ctl->flags[CTL_UP] ? ctl->flags[CTL_UP] : both;
    order->down = ctl->flags[CTL_DOWN] ? ctl->flags[CTL_DOWN] : both;
    return !ctl->given[CTL_RESTORE] || (!order->up && !order->down) ||
           ctl_misused(ctl, "--restore takes no spec (leave out one or the other)");
}

static bool send_link_order(struct ctl *ctl, const struct link_order *order)
{
    const struct command_type *row =
        &command_types[ctl->given[CTL_RESTORE] ? COMMAND_RESTORE_LINK : COMMAND_SET_LINK];

    ctl_path(ctl, order->is_session ? row->session_path : row->route_path, order->target);
    if (order->up || order->down)
        return ctl_call(
            ctl, row->method,
            json_pack("{s:o, s:o}", "up", json_text(order->up), "down", json_text(order->down)));
    if (ctl->given[CTL_RESTORE])
        return ctl_call(ctl, row->method, NULL);
    return ctl_get(ctl, order->is_session ? "/v1/sessions/{id}" : "/v1/routes/{name}",
                   order->target);
}

bool ctl_netem(struct ctl *ctl)
{
    struct link_order order = { 0 };
    char link[CTL_LINK_TEXT_SIZE];

    if (!read_link_order(ctl, &order) || !send_link_order(ctl, &order))
        return false;
    if (!ctl_printed_json(ctl))
        ctl_say(
            "%s %s: %s", order.is_session ? "session" : "route", order.target,
            ctl_link_text(ctl_member(ctl->answer.json, order.is_session ? "link" : "status.link"),
                          link, sizeof link));
    return true;
}
