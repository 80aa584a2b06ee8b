#include "cli/ctl/sessions.h"

#include "cli/ctl/answer.h"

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

bool ctl_check_session(struct ctl *ctl, const char *id)
{
    return ctl_is_id(id) ||
           ctl_misused(ctl, "\"%.100s\" is not a session's ID (midlane ctl sessions lists them)",
                       id);
}

bool ctl_sessions(struct ctl *ctl)
{
    if (ctl->argument_count)
        return ctl_check_session(ctl, ctl->arguments[0]) &&
               ctl_get(ctl, "/v1/sessions/{id}", ctl->arguments[0]) && ctl_print_members(ctl);
    ctl_path(ctl, "/v1/sessions", NULL);
    ctl_query(ctl, "route", ctl->flags[CTL_ROUTE]);
    ctl_query(ctl, "ip", ctl->flags[CTL_IP]);
    return ctl_call(ctl, "GET", NULL) && print_sessions(ctl);
}

static void add_player(struct ctl_table *table, const json_t *player)
{
    ctl_table_text(table, ctl_text(player, "instance"));
    ctl_table_text(table, ctl_text(player, "route"));
    ctl_table_value(table, ctl_member(player, "session"));
    ctl_table_text(table, ctl_text(player, "client"));
    ctl_table_text(table, ctl_text(player, "name"));
}

bool ctl_find(struct ctl *ctl)
{
    static const char *const titles[] = { "INSTANCE", "ROUTE", "ID", "CLIENT", "NAME", NULL };
    const json_t *players;
    bool cut_off;

    ctl_path(ctl, "/v1/players", NULL);
    ctl_query(ctl, "name", ctl->arguments[0]);
    if (!ctl_call(ctl, "GET", NULL))
        return false;
    if (ctl_printed_json(ctl))
        return true;
    players = ctl_member(ctl->answer.json, "players");
    cut_off = json_is_true(ctl_member(ctl->answer.json, "cut_off"));
    if (json_array_size(players) == 0)
        return error_set(&ctl->err, "no player has a name like \"%.100s\"%s", ctl->arguments[0],
                         cut_off ? ", as far as is known with NATS unreachable" : "");
    ctl_print_table(players, titles, add_player);
    if (ctl_count(ctl->answer.json, "left_out") > 0)
        ctl_say("and %lld more (give more of the name)", ctl_count(ctl->answer.json, "left_out"));
    if (cut_off)
        ctl_say("NATS is unreachable, so other instances may have changed");
    return true;
}
