/* Warns, once of each kind, when a listed server tells players where it is. */
#pragma once

#include "games/context.h"
#include "games/ddnet/wire/message.h"

enum ddnet_exposure {
    DDNET_EXPOSURE_NAME,
    DDNET_EXPOSURE_MOTD,
    /* These two name a machine by their nature. The others do if they hold the server's IP. */
    DDNET_EXPOSURE_HOSTNAME,
    DDNET_EXPOSURE_MAP_URL,
};

/* `warned` has a bit for each kind. */
void ddnet_exposure_see_text(struct protocol_context *ctx, unsigned *warned,
                             enum ddnet_exposure kind, const char *text);
void ddnet_exposure_see_message(struct protocol_context *ctx, unsigned *warned,
                                const struct ddnet_message *message);
