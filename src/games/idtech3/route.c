#include "games/idtech3/route.h"

enum drop idtech3_filter(const struct protocol_context *ctx, enum oob_command command, size_t len)
{
    const struct idtech3_settings *spec = idtech3_settings_of(ctx->route->spec);

    switch (command) {
    case OOB_NONE:
        return len < SEQUENCED_HEADER_LEN ? DROP_MALFORMED : DROP_NONE;
    case OOB_GETINFO:
    case OOB_GETSTATUS:
    case OOB_GETCHALLENGE:
    case OOB_CONNECT:
        return DROP_NONE;
    case OOB_PUNKBUSTER:
        return spec->punkbuster ? DROP_NONE : DROP_FILTERED;
    case OOB_RCON:
        return cidr_list_contains(&spec->rcon_from, &ctx->peer->addr.ip) ? DROP_NONE
                                                                         : DROP_FILTERED;
    default:
        return DROP_FILTERED;
    }
}

void idtech3_log_packet(struct protocol_context *ctx, enum direction direction,
                        enum oob_command command, size_t len, enum drop fate)
{
    if (command != OOB_NONE)
        protocol_log(ctx, LOG_DEBUG, "connectionless packet",
                     FIELD_TEXT("command", oob_name(command)), FIELD_COUNT("size", len),
                     FIELD_TEXT("direction", direction_name(direction)),
                     FIELD_TEXT("fate", fate == DROP_NONE ? "forwarded" : drop_name(fate)));
}

struct qport_slot_key idtech3_qport_slot_key(const struct protocol_context *ctx, uint16_t qport)
{
    struct qport_slot_key key = { .qport = qport };

    if (ctx->route->pooled)
        key.ip = ctx->peer->addr.ip;
    return key;
}
