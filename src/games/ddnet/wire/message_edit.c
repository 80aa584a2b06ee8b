#include "games/ddnet/wire/message_edit.h"

#include <string.h>

void ddnet_draft_init(struct ddnet_draft *draft, enum direction direction,
                      const struct ddnet_chunk *chunk)
{
    draft->direction = direction;
    draft->vital = chunk->vital;
    draft->message = ddnet_message_of(chunk->body, chunk->len);
}

void ddnet_draft_replace(struct ddnet_draft *draft, const char *old, const char *text)
{
    uint8_t body[DDNET_BODY_MAX];
    size_t len = ddnet_message_rewrite(&draft->message, old, text, body);

    memcpy(draft->rewritten, body, len);
    draft->message = ddnet_message_of(draft->rewritten, len);
}
