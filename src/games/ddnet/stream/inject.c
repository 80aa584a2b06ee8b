#include "games/ddnet/stream/inject.h"

#include "base/text.h"
#include "games/ddnet/wire/speech.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { CONSOLE_LINE_MAX = 511 };

static void enqueue(struct protocol_context *ctx, struct ddnet_backlog *backlog,
                    const struct writer *body)
{
    if (body->full || !ddnet_backlog_add(backlog, body->data, body->len))
        protocol_log(ctx, LOG_DEBUG, "message not injected", FIELD_TEXT("reason", "no room"));
}

void ddnet_inject(struct protocol_context *ctx, enum direction direction, const struct writer *body)
{
    enqueue(ctx, &ddnet_player_of(ctx)->streams[direction].backlog, body);
}

/* Returns how much of the text it took: all, unless the client would not show that much. */
static size_t tell_line(struct protocol_context *ctx, const char *text)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    size_t max = player->wire->notice_max;
    size_t len = strlen(text);
    uint8_t body[DDNET_BODY_MAX];
    struct writer w = writer_of(body, sizeof body);

    if (max && len > max) {
        const char *space = memrchr(text + max / 2, ' ', max - max / 2);

        len = space ? (size_t)(space + 1 - text) : MAX(utf8_cut(text, len, max), 1);
    }
    ddnet_write_notice_head(&w, player->wire);
    ddnet_write_string(&w, text, MIN(len, writer_left(&w) - 1));
    enqueue(ctx, &player->held_chat, &w);
    return len;
}

void ddnet_tell(struct protocol_context *ctx, const char *format, ...)
{
    char text[2 * DDNET_BODY_MAX];
    const char *rest = text;
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    do
        rest += tell_line(ctx, rest);
    while (*rest);
}

void ddnet_console_print(struct protocol_context *ctx, const char *format, ...)
{
    char text[DDNET_BODY_MAX];
    char line[DDNET_BODY_MAX];
    uint8_t body[DDNET_BODY_MAX];
    struct writer w = writer_of(body, sizeof body);
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    text_defuse(line, sizeof line, text, strlen(text));
    ddnet_write_id(&w, ddnet_player_of(ctx)->wire, DDNET_RCON_LINE);
    ddnet_write_string(&w, line, CONSOLE_LINE_MAX);
    ddnet_inject(ctx, DOWN, &w);
}

void ddnet_release_chat(struct ddnet_player *player)
{
    struct ddnet_backlog *held = &player->held_chat;

    while (held->first && !player->loading &&
           ddnet_backlog_add(&player->streams[DOWN].backlog, held->first->body, held->first->len))
        ddnet_backlog_remove_first(held);
}
