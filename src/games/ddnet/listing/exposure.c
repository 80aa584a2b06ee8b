#include "games/ddnet/listing/exposure.h"

#include <ctype.h>
#include <string.h>

enum { SHA256_BYTES = 32 };

static bool holds_ip(const char *text, const struct ip *ip)
{
    struct addr_text wanted = ip_text(ip);

    for (const char *at = text; (at = strcasestr(at, wanted.text)); at++)
        if ((at == text || !isdigit((unsigned char)at[-1])) &&
            !isdigit((unsigned char)at[strlen(wanted.text)]))
            return true;
    return false;
}

void ddnet_exposure_see_text(struct protocol_context *ctx, unsigned *warned,
                             enum ddnet_exposure kind, const char *text)
{
    static const char *const settings[] = {
        [DDNET_EXPOSURE_NAME] = "sv_name",
        [DDNET_EXPOSURE_MOTD] = "sv_motd",
        [DDNET_EXPOSURE_HOSTNAME] = "sv_hostname",
        [DDNET_EXPOSURE_MAP_URL] = "sv_maps_base_url",
    };

    if (*warned & 1U << kind || !text || !text[0] ||
        (kind < DDNET_EXPOSURE_HOSTNAME && !holds_ip(text, &ctx->route->server.ip)))
        return;
    *warned |= 1U << kind;
    protocol_log(ctx, LOG_WARN, "the server sends players what may name its own machine",
                 FIELD_TEXT("setting", settings[kind]), FIELD_TEXT("value", text));
}

static const char *map_url(struct reader r)
{
    const char *text;
    int32_t crc;
    int32_t size;

    return reader_string(&r, &text) && reader_skip(&r, SHA256_BYTES) && ddnet_read_int(&r, &crc) &&
                   ddnet_read_int(&r, &size) && reader_string(&r, &text)
               ? text
               : NULL;
}

void ddnet_exposure_see_message(struct protocol_context *ctx, unsigned *warned,
                                const struct ddnet_message *message)
{
    if (message->kind == DDNET_SV_MOTD)
        ddnet_exposure_see_text(ctx, warned, DDNET_EXPOSURE_MOTD, ddnet_message_text(message));
    else if (message->uuid &&
             strcmp(ddnet_message_name(message->kind), "map-details@ddnet.tw") == 0)
        ddnet_exposure_see_text(ctx, warned, DDNET_EXPOSURE_MAP_URL, map_url(message->fields));
}
