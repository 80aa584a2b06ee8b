#include "services/admin/sanctions.h"

#include "base/clock.h"
#include "base/json.h"
#include "control/commands.h"
#include "services/admin/commands.h"
#include "services/admin/lookup.h"
#include "services/lists.h"

#include <string.h>

json_t *admin_names_json(const struct name_list *names)
{
    json_t *array = json_array();

    for (const char *name = NULL; (name = name_list_next(names, name));)
        array = json_appended(array, json_text(name));
    return array;
}

json_t *admin_sanction_json(const struct sanction *sanction)
{
    return json_pack(
        "{s:o, s:s, s:s, s:o, s:o, s:o, s:s, s:o, s:o, s:s?, s:o}", "id", json_count(sanction->id),
        "kind", sanction_kind_name(sanction->kind), "ip", cidr_text(&sanction->range).text, "route",
        sanction->route[0] ? json_text(sanction->route) : json_null(), "reason",
        json_text(sanction->reason), "by", json_text(sanction->by), "at",
        time_text(sanction->at_ms).text, "until",
        sanction->until_ms ? json_text(time_text(sanction->until_ms).text) : json_null(), "login",
        sanction->login[0] ? json_text(sanction->login) : json_null(), "level",
        level_name(sanction->level), "names", admin_names_json(&sanction->names));
}

/* Leaves *kind as it is if the query has none. */
static bool read_kind(struct http_call *call, enum sanction_kind *kind)
{
    const char *text = http_query(call, "kind");
    struct error err;

    return !text || admin_parse_sanction_kind(text, kind, &err) ||
           http_fail_field(call, 400, "kind", "kind: %s", err.text);
}

void admin_list_sanctions(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct sanction_filter filter = { .has_kind = http_query(call, "kind") != NULL };
    char word[SEARCH_MAX + 1];

    if (!admin_read_text(call, "search", word, sizeof word) || !read_kind(call, &filter.kind) ||
        !admin_read_filter(admin, call, &filter.target) ||
        !admin_read_range(call, "overlaps", &filter.has_overlap, &filter.overlap))
        return;
    filter.search = sanction_search_of(word, false);
    list_reply_sanctions(admin->control, call, &filter, admin_sanction_json);
}

static bool aim_at_address(struct admin *admin, struct http_call *call, struct selector *target)
{
    struct session_list found;

    if (!admin_find_session(admin, call, target->session_id, "session", &found))
        return false;
    target->range = span_of_ip(&found.items[0].client.ip);
    target->has_range = true;
    target->session_id = 0;
    session_list_fini(&found);
    return true;
}

/* A range that is no CIDR has a sanction on each of its CIDRs, and the answer is the first. */
static json_t *made_json(struct admin *admin, const struct span *range,
                         const struct command_result *result)
{
    const struct sanctions *table = store_sanctions(control_store(admin->control));
    const struct sanction *first = &result->sanction;
    json_t *made = admin_sanction_json(first);
    struct cidr parts[SPAN_CIDRS_MAX];
    size_t count = span_split(range, parts);
    json_t *list = count > 1 ? json_array() : NULL;

    for (size_t i = 0; list && i < count; i++) {
        const struct sanction *part = sanctions_exact(table, first->kind, &parts[i], first->route);

        if (part)
            list = json_appended(list, admin_sanction_json(part));
    }
    if (result->replaced.id)
        json_object_set_new(made, "replaced", admin_sanction_json(&result->replaced));
    if (list)
        json_object_set_new(made, "parts", list);
    return made;
}

static void on_done(void *call, const struct command *command, const struct command_result *result)
{
    if (!admin_succeeded(call, result))
        return;
    if (command->kind == COMMAND_UNBAN || command->kind == COMMAND_UNMUTE)
        http_reply_empty(call);
    else
        http_reply(call, 201, made_json(http_arg(call), &command->target.range, result));
}

void admin_add_sanction(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct command command = admin_command(call, COMMAND_BAN);
    struct selector *target = &command.target;

    if (admin_read_body(call, body_read_sanction, &command) &&
        (!target->route[0] || admin_find_route(admin, call, target->route, "route")) &&
        (target->has_range || aim_at_address(admin, call, target)))
        commands_submit(admin->control, &command, on_done, call);
}

void admin_lift_sanction(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct command command = admin_command(call, COMMAND_UNBAN);
    const struct sanction *sanction;

    if (!admin_parse_id(call, http_param(call), NULL, &command.sanction_id))
        return;
    sanction = sanctions_by_id(store_sanctions(control_store(admin->control)), command.sanction_id);
    /* The id is enough to lift it; the log should say what it was. */
    if (sanction) {
        command.kind = sanction->kind == SANCTION_BAN ? COMMAND_UNBAN : COMMAND_UNMUTE;
        command.target =
            (struct selector){ .has_range = true, .range = span_of_cidr(&sanction->range) };
        memcpy(command.target.route, sanction->route, sizeof command.target.route);
    }
    commands_submit(admin->control, &command, on_done, call);
}

void admin_lift_range(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct command command = admin_command(call, COMMAND_UNBAN);
    enum sanction_kind kind = SANCTION_BAN;

    if (!read_kind(call, &kind))
        return;
    command.kind = kind == SANCTION_BAN ? COMMAND_UNBAN : COMMAND_UNMUTE;
    if (admin_read_selector(call, &command.target) &&
        (command.target.has_range ||
         http_fail_field(call, 400, "ip", "ip: an address or a range is needed")))
        commands_submit(admin->control, &command, on_done, call);
}
