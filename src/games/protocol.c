#include "games/protocol.h"

static const struct protocol raw_protocol = { 0 };

const struct protocol *protocol_of(enum protocol_id id)
{
    static const struct protocol *const protocols[PROTOCOLS] = {
        [PROTOCOL_AUTO] = &raw_protocol,
        [PROTOCOL_RAW] = &raw_protocol,
        [PROTOCOL_DDNET] = &raw_protocol,
        [PROTOCOL_IDTECH3] = &raw_protocol,
    };

    return protocols[id];
}
