/* A message that is being dispatched, and that may be rewritten on the way. */
#pragma once

#include "games/ddnet/wire/packet.h"

/* Points into the chunk or into itself, so it is not to be copied. */
struct ddnet_edit {
    enum direction direction;
    bool vital;
    struct ddnet_message message;
    uint8_t rewritten[DDNET_BODY_MAX];
};

void ddnet_edit_init(struct ddnet_edit *edit, enum direction direction,
                     const struct ddnet_chunk *chunk);
/* Replaces `old`, one of the message's strings. Pointers into the message go stale. */
void ddnet_edit_replace(struct ddnet_edit *edit, const char *old, const char *text);
