#include "services/admin/bodies.h"

#include "base/json.h"
#include "base/parse.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

enum { DURATION_MAX_YEARS = 100, SECONDS_PER_YEAR = 365 * 24 * 3600 };

/* Puts the field's name on the error that is there. */
static bool blame(struct field_error *field_error, const char *field)
{
    text_copy(field_error->field, sizeof field_error->field, field);
    return error_prefix(&field_error->err, "%s: ", field_error->field);
}

static bool refuse(struct field_error *field_error, const char *field, const char *why)
{
    error_set(&field_error->err, "%s", why);
    return blame(field_error, field);
}

static bool refuse_unknown(const char *key, const char *const known[], size_t count,
                           struct field_error *field_error)
{
    char names[128];
    struct writer w = writer_of(names, sizeof names);

    for (size_t i = 0; i < count; i++)
        writer_printf(&w, "%s%s", i == 0 ? "" : i + 1 == count ? " and " : ", ", known[i]);
    text_copy(field_error->field, sizeof field_error->field, key);
    return error_set(&field_error->err, "unknown field \"%s\" (this call takes %s)",
                     field_error->field, count ? writer_finish(&w) : "none");
}

static bool check_fields(json_t *body, const char *const known[], size_t count,
                         struct field_error *field_error)
{
    const char *key;
    json_t *value;

    json_object_foreach (body, key, value) {
        size_t i = 0;

        while (i < count && strcmp(key, known[i]) != 0)
            i++;
        if (i == count)
            return refuse_unknown(key, known, count, field_error);
    }
    return true;
}

/* *text is NULL for a field that is left out. */
static bool read_text(json_t *body, const char *field, const char **text,
                      struct field_error *field_error)
{
    *text = json_string_value(json_member(body, field));
    return *text || !json_member(body, field) || refuse(field_error, field, "expected a string");
}

static bool copy_text(json_t *body, const char *field, char *out, size_t size,
                      struct field_error *field_error)
{
    const char *text;

    if (!read_text(body, field, &text, field_error))
        return false;
    if (!text || text_copy(out, size, text))
        return true;
    error_set(&field_error->err, "its %zu bytes are past the limit of %zu", strlen(text), size - 1);
    return blame(field_error, field);
}

static bool read_direction(json_t *body, enum direction direction, struct link_change *change,
                           struct field_error *field_error)
{
    const char *field = direction_name(direction);
    const char *text;

    if (!read_text(body, field, &text, field_error))
        return false;
    change->changes[direction] = text != NULL;
    return !text || link_spec_parse(text, NULL, &change->netem[direction], &field_error->err) ||
           blame(field_error, field);
}

static bool read_link(json_t *body, struct link_change *change, struct field_error *field_error)
{
    return read_direction(body, UP, change, field_error) &&
           read_direction(body, DOWN, change, field_error) &&
           (change->changes[UP] || change->changes[DOWN] ||
            refuse(field_error, "up", "it or down is needed, as in {\"up\": \"delay=200ms\"}"));
}

static bool check_flag(json_t *body, const char *field, struct field_error *field_error)
{
    json_t *value = json_member(body, field);

    return !value || json_is_boolean(value) || refuse(field_error, field, "expected true or false");
}

static bool read_rebind(json_t *body, enum rebind *rebind, struct field_error *field_error)
{
    *rebind = json_is_true(json_member(body, "address")) ? REBIND_ADDRESS : REBIND_PORT;
    return check_flag(body, "address", field_error);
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

static bool read_kind(json_t *body, struct command *command, struct field_error *field_error)
{
    enum sanction_kind kind = SANCTION_BAN;
    const char *text;

    if (!read_text(body, "kind", &text, field_error))
        return false;
    if (text && !admin_parse_sanction_kind(text, &kind, &field_error->err))
        return blame(field_error, "kind");
    command->kind = kind == SANCTION_BAN ? COMMAND_BAN : COMMAND_MUTE;
    return true;
}

static bool read_target(json_t *body, struct selector *target, struct field_error *field_error)
{
    json_t *session = json_member(body, "session");
    const char *ip;

    if (!read_text(body, "ip", &ip, field_error))
        return false;
    if (ip && session)
        return refuse(field_error, "session", "give it or ip, not both");
    if (session) {
        target->session_id = (uint64_t)MAX(json_integer_value(session), 0);
        return target->session_id || refuse(field_error, "session", "expected a session's number");
    }
    if (!ip)
        return refuse(field_error, "ip", "an address or a range is needed, such as 192.0.2.0/24");
    target->has_range = true;
    return command_parse_range(ip, &target->range, &field_error->err) || blame(field_error, "ip");
}

static bool read_duration(json_t *body, int64_t *duration_ms, struct field_error *field_error)
{
    bool in_minutes = json_member(body, "minutes") != NULL;
    const char *field = in_minutes ? "minutes" : "seconds";
    json_t *value = json_member(body, field);
    double seconds = json_number_value(value) * (in_minutes ? 60 : 1);

    if (in_minutes && json_member(body, "seconds"))
        return refuse(field_error, "seconds", "give it or minutes, not both");
    if (value && !json_is_number(value))
        return refuse(field_error, field, "expected a number");
    if (seconds < 0 || seconds > (double)DURATION_MAX_YEARS * SECONDS_PER_YEAR) {
        error_set(&field_error->err, "%g is not between 0 and %d years (0 lasts until lifted)",
                  json_number_value(value), DURATION_MAX_YEARS);
        return blame(field_error, field);
    }
    /* Up, so that a very short one does not become one without end. */
    *duration_ms = (int64_t)ceil(seconds * MS_PER_S);
    return true;
}

bool body_read_command(json_t *body, struct command *command, struct field_error *field_error)
{
    static const struct {
        const char *name;
        unsigned when;
    } fields[] = {
        { "reason", TAKES_REASON | TAKES_HTTP_REASON },
        { "destination", TAKES_DESTINATION },
        { "minutes", TAKES_DURATION },
        { "seconds", TAKES_DURATION },
        { "up", TAKES_LINK },
        { "down", TAKES_LINK },
        { "address", TAKES_REBIND },
    };
    unsigned takes = command_types[command->kind].takes;
    const char *known[ARRAY_LEN(fields)];
    size_t count = 0;

    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (takes & fields[i].when)
            known[count++] = fields[i].name;
    return check_fields(body, known, count, field_error) &&
           copy_text(body, "reason", command->reason, sizeof command->reason, field_error) &&
           copy_text(body, "destination", command->destination, sizeof command->destination,
                     field_error) &&
           (!(takes & TAKES_DESTINATION) || command->destination[0] ||
            refuse(field_error, "destination", "the name of a route is needed")) &&
           read_duration(body, &command->duration_ms, field_error) &&
           (!(takes & TAKES_REBIND) || read_rebind(body, &command->rebind, field_error)) &&
           (!(takes & TAKES_LINK) || read_link(body, &command->link, field_error));
}

/* Where a sanction holds, why, and for how long. */
static bool read_terms(json_t *body, struct command *command, struct field_error *field_error)
{
    struct selector *target = &command->target;

    return copy_text(body, "route", target->route, sizeof target->route, field_error) &&
           copy_text(body, "reason", command->reason, sizeof command->reason, field_error) &&
           read_duration(body, &command->duration_ms, field_error);
}

bool body_read_sanction(json_t *body, struct command *command, struct field_error *field_error)
{
    static const char *const known[] = { "kind",   "ip",      "session", "route",
                                         "reason", "minutes", "seconds" };

    return check_fields(body, known, ARRAY_LEN(known), field_error) &&
           read_kind(body, command, field_error) &&
           read_target(body, &command->target, field_error) &&
           read_terms(body, command, field_error);
}

bool body_read_import(json_t *body, struct command *command, struct field_error *field_error)
{
    static const char *const known[] = { "text",    "name",    "route", "reason",
                                         "minutes", "seconds", "more",  "upload" };
    const char *text;

    return check_fields(body, known, ARRAY_LEN(known), field_error) &&
           read_text(body, "name", &text, field_error) &&
           read_text(body, "upload", &text, field_error) &&
           read_text(body, "text", &text, field_error) &&
           (text || refuse(field_error, "text", "the lines of the list are needed")) &&
           check_flag(body, "more", field_error) && read_terms(body, command, field_error);
}

bool body_read_nothing(json_t *body, struct command *command, struct field_error *field_error)
{
    (void)command;
    return check_fields(body, NULL, 0, field_error);
}
