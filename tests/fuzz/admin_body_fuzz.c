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
    struct field_error field_error = { 0 };

    if (!json_is_object(body)) {
        json_decref(body);
        return 0;
    }
    /* A command without a target would reach every session. */
    if (accepted(body_read_sanction(body, &sanction, &field_error), &field_error) &&
        (sanction.target.has_range == (sanction.target.session_id != 0) ||
         sanction.duration_ms < 0))
        abort();
    for (enum command_kind kind = 0; kind < COMMAND_KINDS; kind++) {
        struct command command = { .kind = kind };

        if (accepted(body_read_command(body, &command, &field_error), &field_error) &&
            !(command_types[kind].takes & TAKES_DESTINATION) != !command.destination[0])
            abort();
        link_spec_unref(command.link.netem[UP]);
        link_spec_unref(command.link.netem[DOWN]);
    }
    json_decref(body);
    return 0;
}
