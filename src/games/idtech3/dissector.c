/* Shows id Tech 3 datagrams by command and size alone: the rest holds userinfo and passwords. */
#include "games/idtech3/idtech3.h"
#include "games/idtech3/packet.h"

static bool opens(const uint8_t *data, size_t len, enum direction *direction)
{
    enum oob_command command = oob_command(data, len, NULL);

    /* A heartbeat leaves from the server's port, as answers do. */
    *direction = command >= OOB_GETINFO && command <= OOB_RCON ? UP : DOWN;
    return command != OOB_NONE && command != OOB_UNKNOWN && command != OOB_PUNKBUSTER &&
           command != OOB_DISCONNECT;
}

static bool dissect(void *state, struct dissection *dissection)
{
    const char *name = idtech3_name_of(dissection->direction, dissection->data, dissection->len);
    const struct shown_message message = { .label = "",
                                           .name = name,
                                           .size = dissection->size,
                                           .shows_size = true,
                                           .body = dissection->data,
                                           .body_len = dissection->len,
                                           .body_is_secret = true };

    (void)state;
    dissection->show(dissection, &message);
    return true;
}

static const char *name_at(size_t index)
{
    static const char *const sequenced[] = { "sequenced", "fragment", "short" };
    size_t command = OOB_UNKNOWN + index - ARRAY_LEN(sequenced);

    if (index < ARRAY_LEN(sequenced))
        return sequenced[index];
    return command < OOB_COMMANDS ? oob_name((enum oob_command)command) : NULL;
}

const struct dissector idtech3_dissector = { 0, opens, dissect, name_at };
