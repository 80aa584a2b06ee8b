#include "games/ddnet/stream/backlog.h"

#include <stdlib.h>
#include <string.h>

void ddnet_backlog_clear(struct ddnet_backlog *backlog)
{
    while (backlog->first)
        ddnet_backlog_remove_first(backlog);
}

bool ddnet_backlog_add(struct ddnet_backlog *backlog, const uint8_t *body, size_t len)
{
    size_t size = sizeof(struct ddnet_waiting) + len;
    struct ddnet_waiting *waiting;

    if (size > DDNET_BACKLOG_BYTES_MAX - backlog->bytes || !(waiting = malloc(size)))
        return false;
    waiting->next = NULL;
    waiting->len = (uint16_t)len;
    memcpy(waiting->body, body, len);
    *(backlog->first ? &backlog->last->next : &backlog->first) = waiting;
    backlog->last = waiting;
    backlog->bytes += size;
    return true;
}

void ddnet_backlog_remove_first(struct ddnet_backlog *backlog)
{
    struct ddnet_waiting *waiting = backlog->first;

    backlog->first = waiting->next;
    backlog->bytes -= sizeof *waiting + waiting->len;
    free(waiting);
}
