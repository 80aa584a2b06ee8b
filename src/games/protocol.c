#include "games/protocol.h"

#include "games/ddnet/ddnet.h"
#include "games/idtech3/idtech3.h"

static const struct protocol raw_protocol = { 0 };

const struct protocol *protocol_of(enum protocol_id id)
{
    static const struct protocol *const protocols[PROTOCOLS] = {
        [PROTOCOL_AUTO] = &ddnet_auto_protocol,
        [PROTOCOL_RAW] = &raw_protocol,
        [PROTOCOL_DDNET] = &ddnet_strict_protocol,
        [PROTOCOL_IDTECH3] = &idtech3_protocol,
    };

    return protocols[id];
}
