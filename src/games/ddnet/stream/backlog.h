/* Messages of midlane's own that wait for their turn to be sent. Start it zeroed. */
#pragma once

#include "base/common.h"

/* A full backlog refuses further messages. */
enum { DDNET_BACKLOG_BYTES_MAX = 65536 };

struct ddnet_waiting {
    struct ddnet_waiting *next;
    uint16_t len;
    uint8_t body[];
};

struct ddnet_backlog {
    struct ddnet_waiting *first;
    struct ddnet_waiting *last;
    size_t bytes;
};

void ddnet_backlog_clear(struct ddnet_backlog *backlog);
/* Copies the body. Fails if the backlog is full or memory is short. */
bool ddnet_backlog_add(struct ddnet_backlog *backlog, const uint8_t *body, size_t len);
/* There must be one. */
void ddnet_backlog_remove_first(struct ddnet_backlog *backlog);
