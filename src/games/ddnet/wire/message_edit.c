#include "games/ddnet/wire/message_edit.h"

#include <string.h>

void ddnet_edit_init(struct ddnet_edit *edit, enum direction direction,
                     const struct ddnet_chunk *chunk)
{
    edit->direction = direction;
    edit->vital = chunk->vital;
    edit->message = ddnet_message_of(chunk->body, chunk->len);
}

void ddnet_edit_replace(struct ddnet_edit *edit, const char *old, const char *text)
{
    uint8_t body[DDNET_BODY_MAX];
    size_t len = ddnet_message_rewrite(&edit->message, old, text, body);

    memcpy(edit->rewritten, body, len);
    edit->message = ddnet_message_of(edit->rewritten, len);
}
