#include "games/ddnet/rules/cut.h"

#include "base/text.h"
#include "games/ddnet/moderation/name_rule.h"
#include "games/ddnet/wire/chat.h"

#include <string.h>

enum {
    CHAT_BYTES = 255,
    LINE_CHARACTERS = 256, /* Before DDNet looks for a command in it. */
    TEEWORLDS_CHARACTERS = 127,
    VOTE_REASON_BYTES = 15,
};

static size_t after_characters(const char *text, size_t count)
{
    size_t len = 0;

    for (uint32_t code; text[len] && count > 0; count--) {
        size_t bytes = utf8_decode(text + len, strnlen(text + len, 4), &code);

        len += MAX(bytes, 1);
    }
    return len;
}

static struct ddnet_cut cut_at(size_t len)
{
    return (struct ddnet_cut){ len, len };
}

static struct ddnet_cut cut_command(struct protocol_context *ctx, const char *line)
{
    size_t len = after_characters(line, LINE_CHARACTERS);
    size_t name_end;
    size_t words;

    /* 16.4 counts the addressee among a whisper's bytes, and 19.1 does not. */
    if (ddnet_chat_split_whisper(ddnet_route_of(ctx), line, &name_end, &words))
        return (struct ddnet_cut){ utf8_cut(line, len, MIN(name_end + 1, words) + CHAT_BYTES),
                                   utf8_cut(line, len, words + CHAT_BYTES) };
    if (strncasecmp(line, "/me ", strlen("/me ")) == 0) {
        size_t head = strlen("### '' ") + strlen(ddnet_player_of(ctx)->naming.shown);

        words = name_end + strspn(line + name_end, " ");
        return cut_at(utf8_cut(line, len, words + CHAT_BYTES - head));
    }
    return cut_at(len);
}

static struct ddnet_cut cut_chat(struct protocol_context *ctx, const char *line, bool is_whisper)
{
    const struct ddnet_player *player = ddnet_player_of(ctx);

    if (player->dialect == DDNET_DIALECT_SIXUP && !player->is_server_ddnet)
        return cut_at(after_characters(line, TEEWORLDS_CHARACTERS));
    if (line[0] == '/' && !is_whisper)
        return cut_command(ctx, line);
    return cut_at(utf8_cut(line, strlen(line), CHAT_BYTES));
}

struct ddnet_cut ddnet_cut_of(struct protocol_context *ctx, const struct ddnet_message *message,
                              const struct ddnet_speech *speech)
{
    bool is_vote = message->kind == DDNET_CL_CALLVOTE;
    const char *line = speech->line;
    struct ddnet_cut cut;
    size_t skipped = 0;

    if (!is_vote && !ddnet_is_speech(message->kind))
        return cut_at(strlen(line));
    if (is_vote || ddnet_player_of(ctx)->dialect == DDNET_DIALECT_SIXUP)
        skipped = ddnet_leading_blanks(line);
    line += skipped;
    cut = is_vote ? cut_at(utf8_cut(line, strlen(line), VOTE_REASON_BYTES))
                  : cut_chat(ctx, line, speech->is_whisper);
    return (struct ddnet_cut){ skipped + cut.least, skipped + cut.most };
}
