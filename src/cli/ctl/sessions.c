/* `midlane ctl`: the commands about sessions and links. */
#include "base/json.h"
#include "cli/ctl/ctl.h"
#include "cli/ctl/table.h"

static void add_session(struct ctl_table *table, const json_t *session)
{
    const char *remark = json_is_true(ctl_member(session, "offloaded")) ? ",offloaded"
                         : json_is_true(ctl_member(session, "passing")) ? ",passing"
                                                                        : "";
    char link[CTL_LINK_TEXT_SIZE];

    ctl_table_value(table, ctl_member(session, "id"));
    ctl_table_text(table, ctl_text(session, "route"));
    ctl_table_text(table, ctl_text(session, "client"));
    ctl_table_text(table, ctl_text(session, "source"));
    ctl_table_printf(table, "%s%s", ctl_text(session, "protocol"), remark);
    ctl_table_text(table, ctl_age_text(json_number_value(ctl_member(session, "age_s"))).text);
    ctl_table_value(table, ctl_member(session, "counts.up.forwarded"));
    ctl_table_value(table, ctl_member(session, "counts.down.forwarded"));
    ctl_table_printf(table, "%lld",
                     ctl_count(session, "drops.up") + ctl_count(session, "drops.down"));
    ctl_table_text(table, ctl_link_text(ctl_member(session, "link"), link, sizeof link));
    ctl_table_text(table, ctl_text(session, "name"));
}

static bool print_sessions(struct ctl *ctl)
{
    static const char *const titles[] = { "ID", "ROUTE", "CLIENT", "SOURCE", "PROTOCOL", "AGE",
                                          "UP", "DOWN",  "DROPS",  "LINK",   "NAME",     NULL };

    return ctl_print_rows(ctl, titles, add_session);
}

static bool aim_at_session(struct ctl *ctl, const char *id, const char *end)
{
    ctl_path(ctl, "/v1/sessions", id, end);
    return ctl_is_id(id) ||
           ctl_misused(ctl, "\"%.100s\" is not a session's ID (midlane ctl sessions lists them)",
                       id);
}

bool ctl_sessions(struct ctl *ctl)
{
    if (ctl->argument_count)
        return aim_at_session(ctl, ctl->arguments[0], NULL) && ctl_call(ctl, "GET") &&
               ctl_print_members(ctl);
    ctl_path(ctl, "/v1/sessions", NULL, NULL);
    ctl_query(ctl, "route", ctl->flags[CTL_ROUTE]);
    ctl_query(ctl, "ip", ctl->flags[CTL_IP]);
    return ctl_call(ctl, "GET") && print_sessions(ctl);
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

static json_t *spec_json(const char *spec)
{
    return spec ? json_text(spec) : json_null();
}

static bool send_link_order(struct ctl *ctl, const struct link_order *order)
{
    bool changes = order->up || order->down;
    bool restores = ctl->given[CTL_RESTORE];

    ctl_path(ctl, order->is_session ? "/v1/sessions" : "/v1/routes", order->target,
             changes || restores ? "/netem" : NULL);
    if (!changes)
        return ctl_call(ctl, restores ? "DELETE" : "GET");
    return ctl_send(
        ctl, "PUT",
        json_pack("{s:o, s:o}", "up", spec_json(order->up), "down", spec_json(order->down)));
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

bool ctl_kick(struct ctl *ctl)
{
    if (!aim_at_session(ctl, ctl->arguments[0], "/kick") ||
        !ctl_send(ctl, "POST", json_pack("{s:o}", "reason", ctl_reason(ctl))))
        return false;
    if (!ctl_printed_json(ctl))
        ctl_say("kicked session %s", ctl->arguments[0]);
    return true;
}

bool ctl_move(struct ctl *ctl)
{
    if (!aim_at_session(ctl, ctl->arguments[0], "/move") ||
        !ctl_send(ctl, "POST", json_pack("{s:o}", "destination", json_text(ctl->arguments[1]))))
        return false;
    if (!ctl_printed_json(ctl))
        ctl_say("sent session %s to %s", ctl->arguments[0], ctl->arguments[1]);
    return true;
}
