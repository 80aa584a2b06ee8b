#include "services/admin/lookup.h"

#include "base/parse.h"
#include "base/text.h"

#include <inttypes.h>

struct route *admin_find_route(struct admin *admin, struct http_call *call, const char *name,
                               const char *field)
{
    struct relay *relay = control_relay(admin->control);
    struct route *route = relay_find_route(relay, name);
    struct nearest nearest = { .typed = name };

    if (route)
        return route;
    while ((route = relay_next_route(relay, route)))
        nearest_offer(&nearest, route_spec_of(route)->name);
    if (nearest.best)
        http_fail_field(call, 404, field, "there is no route \"%.100s\" (did you mean \"%s\"?)",
                        name, nearest.best);
    else
        http_fail_field(call, 404, field, "there is no route \"%.100s\"", name);
    return NULL;
}

bool admin_parse_id(struct http_call *call, const char *text, const char *field, uint64_t *id)
{
    struct error err;

    /* To a command, 0 would stand for every session. */
    return parse_number(text, 1, UINT64_MAX, id, &err) ||
           http_fail_field(call, field ? 400 : 404, field ? field : "id",
                           "\"%.100s\" is not an id (use a number from the list)", text);
}

bool admin_find_session(struct admin *admin, struct http_call *call, uint64_t id, const char *field,
                        struct session_list *found)
{
    *found = (struct session_list){ 0 };
    if (!relay_list_sessions(control_relay(admin->control), &(struct selector){ .session_id = id },
                             found))
        http_fail(call, 500, "out of memory");
    else if (found->count == 0)
        http_fail_field(call, 404, field, "there is no session %" PRIu64, id);
    else
        return true;
    session_list_fini(found);
    return false;
}

bool admin_read_range(struct http_call *call, const char *field, bool *given, struct span *range)
{
    const char *text = http_query(call, field);
    struct error err;

    *given = text != NULL;
    return !text || command_parse_range(text, range, &err) ||
           http_fail_field(call, 400, field, "%s: %s", field, err.text);
}

bool admin_read_text(struct http_call *call, const char *field, char *out, size_t size)
{
    const char *text = http_query(call, field);

    return text_copy(out, size, text ? text : "") ||
           http_fail_field(call, 400, field, "%s: it is longer than the limit of %zu bytes", field,
                           size - 1);
}

bool admin_read_selector(struct http_call *call, struct selector *filter)
{
    *filter = (struct selector){ 0 };
    return admin_read_text(call, "route", filter->route, sizeof filter->route) &&
           admin_read_range(call, "ip", &filter->has_range, &filter->range);
}

bool admin_read_filter(struct admin *admin, struct http_call *call, struct selector *filter)
{
    return admin_read_selector(call, filter) &&
           (!filter->route[0] || admin_find_route(admin, call, filter->route, "route"));
}
