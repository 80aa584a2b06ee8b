#include "games/ddnet/stream/inject.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { CHAT_TEAM_ALL = 0, CHAT_FROM_SERVER = -1, CONSOLE_LINE_MAX = 511 };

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

void ddnet_tell(struct protocol_context *ctx, const char *format, ...)
{
    char text[2 * DDNET_BODY_MAX];
    uint8_t body[DDNET_BODY_MAX];
    struct writer w = writer_of(body, sizeof body);
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    ddnet_write_id(&w, DDNET_SV_CHAT);
    ddnet_write_int(&w, CHAT_TEAM_ALL);
    ddnet_write_int(&w, CHAT_FROM_SERVER);
    ddnet_write_string(&w, text, writer_left(&w) - 1);
    enqueue(ctx, &ddnet_player_of(ctx)->held_chat, &w);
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
    ddnet_write_id(&w, DDNET_RCON_LINE);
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
