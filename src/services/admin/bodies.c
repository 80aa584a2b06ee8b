#include "services/admin/bodies.h"

#include "base/parse.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

enum { DURATION_MAX_YEARS = 100, SECONDS_PER_YEAR = 365 * 24 * 3600 };

/* Puts the field's name on the error that is there. */
static bool blame(struct complaint *complaint, const char *field)
{
    text_copy(complaint->field, sizeof complaint->field, field);
    return error_prefix(&complaint->err, "%s: ", complaint->field);
}

static bool refuse(struct complaint *complaint, const char *field, const char *why)
{
    error_set(&complaint->err, "%s", why);
    return blame(complaint, field);
}

/* NULL for a field that is absent or null. */
static json_t *member(json_t *body, const char *field)
{
    json_t *value = json_object_get(body, field);

    return json_is_null(value) ? NULL : value;
}

static bool refuse_unknown(const char *key, const char *const known[], size_t count,
                           struct complaint *complaint)
{
    char names[128];
    struct writer w = writer_of(names, sizeof names);

    for (size_t i = 0; i < count; i++)
        writer_printf(&w, "%s%s", i == 0 ? "" : i + 1 == count ? " and " : ", ", known[i]);
    text_copy(complaint->field, sizeof complaint->field, key);
    return error_set(&complaint->err, "unknown field \"%s\" (this call takes %s)", complaint->field,
                     count ? writer_finish(&w) : "none");
}

static bool check_fields(json_t *body, const char *const known[], size_t count,
                         struct complaint *complaint)
{
    const char *key;
    json_t *value;

    json_object_foreach (body, key, value) {
        size_t i = 0;

        while (i < count && strcmp(key, known[i]) != 0)
            i++;
        if (i == count)
            return refuse_unknown(key, known, count, complaint);
    }
    return true;
}

/* *text is NULL for a field that is left out. */
static bool read_text(json_t *body, const char *field, const char **text,
                      struct complaint *complaint)
{
    *text = json_string_value(member(body, field));
    return *text || !member(body, field) || refuse(complaint, field, "expected a string");
}

static bool copy_text(json_t *body, const char *field, char *out, size_t size,
                      struct complaint *complaint)
{
    const char *text;

    if (!read_text(body, field, &text, complaint))
        return false;
    if (!text || text_copy(out, size, text))
        return true;
    error_set(&complaint->err, "its %zu bytes are past the limit of %zu", strlen(text), size - 1);
    return blame(complaint, field);
}

static bool read_direction(json_t *body, enum direction direction, struct link_change *change,
                           struct complaint *complaint)
{
    const char *field = direction_name(direction);
    const char *text;

    if (!read_text(body, field, &text, complaint))
        return false;
    change->changes[direction] = text != NULL;
    return !text || link_spec_parse(text, NULL, &change->netem[direction], &complaint->err) ||
           blame(complaint, field);
}

bool body_read_link(json_t *body, struct link_change *change, struct complaint *complaint)
{
    static const char *const known[] = { "up", "down" };

    *change = (struct link_change){ 0 };
    if (!check_fields(body, known, ARRAY_LEN(known), complaint) ||
        !read_direction(body, UP, change, complaint) ||
        !read_direction(body, DOWN, change, complaint)) {
        link_spec_unref(change->netem[UP]);
        return false;
    }
    return change->changes[UP] || change->changes[DOWN] ||
           refuse(complaint, "up", "it or down is needed, as in {\"up\": \"delay=200ms\"}");
}

bool body_read_order(json_t *body, struct command *command, struct complaint *complaint)
{
    static const char *const known[] = { "reason", "destination" };
    bool moves = command->kind == COMMAND_MOVE;

    return check_fields(body, known, moves ? 2 : 1, complaint) &&
           copy_text(body, "reason", command->reason, sizeof command->reason, complaint) &&
           copy_text(body, "destination", command->destination, sizeof command->destination,
                     complaint) &&
           (!moves || command->destination[0] ||
            refuse(complaint, "destination", "the name of a route is needed"));
}

bool admin_parse_range(const char *text, struct cidr *range, struct error *err)
{
    struct error ignored;
    struct addr client;

    if (cidr_parse(text, range, err))
        return true;
    if (!addr_parse(text, &client, &ignored))
        return false;
    *range = cidr_of(&client.ip, IP_BITS);
    return true;
}

bool admin_parse_sanction_kind(const char *text, enum sanction_kind *kind, struct error *err)
{
    const char *const names[] = { sanction_kind_name(SANCTION_BAN),
                                  sanction_kind_name(SANCTION_MUTE) };
    size_t index;
    bool ok = parse_choice(text, names, ARRAY_LEN(names), &index, err);

    *kind = (enum sanction_kind)index;
    return ok;
}

static bool read_kind(json_t *body, struct command *command, struct complaint *complaint)
{
    enum sanction_kind kind = SANCTION_BAN;
    const char *text;

    if (!read_text(body, "kind", &text, complaint))
        return false;
    if (text && !admin_parse_sanction_kind(text, &kind, &complaint->err))
        return blame(complaint, "kind");
    command->kind = kind == SANCTION_BAN ? COMMAND_BAN : COMMAND_MUTE;
    return true;
}

static bool read_target(json_t *body, struct selector *target, struct complaint *complaint)
{
    json_t *session = member(body, "session");
    const char *ip;

    if (!read_text(body, "ip", &ip, complaint))
        return false;
    if (ip && session)
        return refuse(complaint, "session", "give it or ip, not both");
    if (session) {
        target->session_id = (uint64_t)MAX(json_integer_value(session), 0);
        return target->session_id || refuse(complaint, "session", "expected a session's number");
    }
    if (!ip)
        return refuse(complaint, "ip", "an address or a range is needed, such as 192.0.2.0/24");
    target->has_range = true;
    return admin_parse_range(ip, &target->range, &complaint->err) || blame(complaint, "ip");
}

static bool read_duration(json_t *body, int64_t *duration_ms, struct complaint *complaint)
{
    bool in_minutes = member(body, "minutes") != NULL;
    const char *field = in_minutes ? "minutes" : "seconds";
    json_t *value = member(body, field);
    double seconds = json_number_value(value) * (in_minutes ? 60 : 1);

    if (in_minutes && member(body, "seconds"))
        return refuse(complaint, "seconds", "give it or minutes, not both");
    if (value && !json_is_number(value))
        return refuse(complaint, field, "expected a number");
    if (seconds < 0 || seconds > (double)DURATION_MAX_YEARS * SECONDS_PER_YEAR) {
        error_set(&complaint->err, "%g is not between 0 and %d years (0 lasts until lifted)",
                  json_number_value(value), DURATION_MAX_YEARS);
        return blame(complaint, field);
    }
    /* Up, so that a very short one does not become one without end. */
    *duration_ms = (int64_t)ceil(seconds * MS_PER_S);
    return true;
}

bool body_read_sanction(json_t *body, struct command *command, struct complaint *complaint)
{
    static const char *const known[] = { "kind",   "ip",      "session", "route",
                                         "reason", "minutes", "seconds" };
    struct selector *target = &command->target;

    return check_fields(body, known, ARRAY_LEN(known), complaint) &&
           read_kind(body, command, complaint) && read_target(body, target, complaint) &&
           copy_text(body, "route", target->route, sizeof target->route, complaint) &&
           copy_text(body, "reason", command->reason, sizeof command->reason, complaint) &&
           read_duration(body, &command->duration_ms, complaint);
}

bool body_check_empty(json_t *body, struct complaint *complaint)
{
    return check_fields(body, NULL, 0, complaint);
}
