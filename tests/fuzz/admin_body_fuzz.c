/* A body of the admin API is refused with a reason, or gives a command that reaches what it names.
 */
#include "fuzz.h"

#include "services/admin/bodies.h"

#include <stdlib.h>

static bool accepted(bool ok, struct field_error *field_error)
{
    if (!ok && !field_error->err.text[0])
        abort();
    *field_error = (struct field_error){ 0 };
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *body = json_loadb((const char *)data, size, JSON_REJECT_DUPLICATES, NULL);
    struct command sanction = { 0 };
    struct command move = { .kind = COMMAND_MOVE };
    struct field_error field_error = { 0 };
    struct link_change link;

    if (!json_is_object(body)) {
        json_decref(body);
        return 0;
    }
    /* A command without a target would reach every session. */
    if (accepted(body_read_sanction(body, &sanction, &field_error), &field_error) &&
        (sanction.target.has_range == (sanction.target.session_id != 0) ||
         sanction.duration_ms < 0))
        abort();
    if (accepted(body_read_order(body, &move, &field_error), &field_error) && !move.destination[0])
        abort();
    if (accepted(body_read_link(body, &link, &field_error), &field_error)) {
        link_spec_unref(link.netem[UP]);
        link_spec_unref(link.netem[DOWN]);
    }
    json_decref(body);
    return 0;
}
