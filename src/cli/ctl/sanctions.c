#include "cli/ctl/sanctions.h"

#include "base/json.h"
#include "base/parse.h"
#include "cli/ctl/answer.h"
#include "cli/ctl/commands.h"

#include <stdio.h>
#include <string.h>

static void add_sanction(struct ctl_table *table, const json_t *sanction)
{
    const char *route = ctl_text(sanction, "route");
    const char *until = ctl_text(sanction, "until");

    ctl_table_value(table, ctl_member(sanction, "id"));
    ctl_table_text(table, ctl_text(sanction, "kind"));
    ctl_table_text(table, ctl_text(sanction, "ip"));
    ctl_table_text(table, *route ? route : "(all)");
    if (*until)
        ctl_table_printf(table, "%.19sZ", until); /* Without the milliseconds. */
    else
        ctl_table_text(table, "never");
    ctl_table_text(table, ctl_text(sanction, "by"));
    ctl_table_text(table, ctl_text(sanction, "login"));
    ctl_table_names(table, ctl_member(sanction, "names"));
    ctl_table_text(table, ctl_text(sanction, "reason"));
}

static bool print_sanctions(struct ctl *ctl)
{
    static const char *const titles[] = { "SANCTION", "KIND",  "IP",    "ROUTE",  "ENDS",
                                          "BY",       "LOGIN", "NAMES", "REASON", NULL };
    const json_t *parts = ctl_member(ctl->answer.json, "parts");

    if (!ctl_printed_json(ctl))
        ctl_print_table(parts ? parts : ctl->answer.json, titles, add_sanction);
    return true;
}

bool ctl_sanctions(struct ctl *ctl)
{
    ctl_path(ctl, "/v1/sanctions", NULL);
    ctl_query(ctl, "route", ctl->flags[CTL_ROUTE]);
    ctl_query(ctl, "overlaps", ctl->flags[CTL_IP]);
    ctl_query(ctl, "search", ctl->argument_count ? ctl->arguments[0] : NULL);
    return ctl_call(ctl, "GET", NULL) && print_sanctions(ctl);
}

static void say_what_was_replaced(const struct ctl *ctl)
{
    const json_t *old = json_object_get(ctl->answer.json, "replaced");
    const char *until = ctl_text(old, "until");
    const char *login = ctl_text(old, "login");
    const char *reason = ctl_text(old, "reason");

    if (!ctl->json && json_is_object(old))
        ctl_say("it replaced a %s until %.19s%s by %s%s%s%s%s%s", ctl_text(old, "kind"),
                *until ? until : "lifted", *until ? "Z" : "", ctl_text(old, "by"),
                *login ? " (login " : "", login, *login ? ")" : "", *reason ? ": " : "", reason);
}

bool ctl_impose(struct ctl *ctl)
{
    const char *target = ctl->arguments[0];
    const char *route = ctl->flags[CTL_ROUTE];
    json_auto_t *body = ctl_command_body(ctl);
    uint64_t session = 0;

    if (!body)
        return false;
    if (ctl_is_id(target) && !parse_number(target, 1, INT64_MAX, &session, &ctl->err))
        return ctl_misused(ctl, "session %s", ctl->err.text);
    json_object_set_new(body, "kind", json_text(command_types[ctl->kind].name));
    json_object_set_new(body, session ? "session" : "ip",
                        session ? json_count(session) : json_text(target));
    json_object_set_new(body, "route", json_text(route));
    ctl_path(ctl, "/v1/sanctions", NULL);
    if (!ctl_call(ctl, "POST", json_incref(body)) || !print_sanctions(ctl))
        return false;
    say_what_was_replaced(ctl);
    return true;
}

static struct ctl_text id_text(const json_t *sanction)
{
    struct ctl_text id;

    snprintf(id.text, sizeof id.text, "%lld", ctl_count(sanction, "id"));
    return id;
}

/* With --route a global one stays, since lifting it would reach past that route. */
static bool is_meant(const struct ctl *ctl, const json_t *sanction)
{
    const char *target = ctl->arguments[0];
    const char *route = ctl->flags[CTL_ROUTE];

    return (!ctl_is_id(target) || strcmp(id_text(sanction).text, target) == 0) &&
           (!route || strcmp(ctl_text(sanction, "route"), route) == 0);
}

/* One call lifts all the CIDRs of a FIRST-LAST range, so that a failure leaves none lifted. */
static bool lift_range(struct ctl *ctl, const char *kind)
{
    ctl_path(ctl, "/v1/sanctions", NULL);
    ctl_query(ctl, "kind", kind);
    ctl_query(ctl, "ip", ctl->arguments[0]);
    ctl_query(ctl, "route", ctl->flags[CTL_ROUTE]);
    return ctl_call(ctl, "DELETE", NULL);
}

static bool lift_each(struct ctl *ctl, const char *kind, const json_t *listed, json_t *lifted)
{
    bool at_once = strchr(ctl->arguments[0], '-') != NULL;

    if (at_once && !lift_range(ctl, kind))
        return false;
    for (size_t i = 0; i < json_array_size(listed); i++) {
        json_t *sanction = json_array_get(listed, i);
        const char *route = ctl_text(sanction, "route");

        if (!is_meant(ctl, sanction))
            continue;
        ctl_path(ctl, "/v1/sanctions/{id}", id_text(sanction).text);
        if (!at_once && !ctl_call(ctl, "DELETE", NULL))
            return false;
        json_array_append(lifted, sanction);
        if (!ctl->json)
            ctl_say("lifted the %s on %s%s%s", ctl_text(sanction, "kind"), ctl_text(sanction, "ip"),
                    *route ? " for " : "", route);
    }
    return true;
}

static bool explain_not_lifted(struct ctl *ctl, const char *kind)
{
    const char *target = ctl->arguments[0];
    const char *route = ctl->flags[CTL_ROUTE];

    return error_set(&ctl->err,
                     "there is no %s %s%.100s%s%.100s (midlane ctl sanctions lists them)", kind,
                     ctl_is_id(target) ? "" : "on exactly ", target, route ? " for the route " : "",
                     route ? route : "");
}

bool ctl_lift(struct ctl *ctl)
{
    const char *kind = ctl->kind == COMMAND_UNBAN ? "ban" : "mute";
    json_auto_t *listed = NULL;
    json_auto_t *lifted = json_array();

    ctl_path(ctl, "/v1/sanctions", NULL);
    ctl_query(ctl, "kind", kind);
    ctl_query(ctl, "ip", ctl_is_id(ctl->arguments[0]) ? NULL : ctl->arguments[0]);
    if (!ctl_call(ctl, "GET", NULL))
        return false;
    listed = json_incref(ctl->answer.json);
    if (!lift_each(ctl, kind, listed, lifted))
        return false;
    if (json_array_size(lifted) == 0)
        return explain_not_lifted(ctl, kind);
    if (ctl->json)
        ctl_print_json(lifted);
    return true;
}
