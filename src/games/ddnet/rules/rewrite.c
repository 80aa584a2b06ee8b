#include "games/ddnet/rules/rewrite.h"

#include "base/text.h"
#include "games/ddnet/wire/chat.h"
#include "games/ddnet/wire/speech.h"

#include <stdio.h>
#include <string.h>

static void replace(struct protocol_context *ctx, struct ddnet_edit *edit, const char *words)
{
    struct ddnet_speech speech;
    const char *text = ddnet_speech_read(&edit->message, &speech);
    /* Longer than a message, so that the one cut that counts is on a character boundary. */
    char line[2 * DDNET_BODY_READ_MAX];
    struct writer w = writer_of(line, sizeof line);

    if (!text)
        return;
    if (ddnet_is_speech(edit->message.kind) && !speech.is_whisper) {
        ddnet_chat_reword(&w, ddnet_route_of(ctx), text, words);
        words = writer_finish(&w);
    }
    ddnet_speech_replace(edit, words);
}

/* A star for each character that shows, so the text never grows. */
static const char *write_masked(struct writer *w, const char *text, const bool hits[])
{
    size_t text_len = strlen(text);

    for (size_t at = 0, len; at < text_len; at += MAX(len, 1)) {
        uint32_t codes[FOLD_CHARACTER_MAX];
        uint32_t code;

        len = utf8_decode(text + at, text_len - at, &code);
        if (!hits[at])
            writer_bytes(w, text + at, MAX(len, 1));
        else if (len > 0 && (at == 0 || !hits[at - 1] || fold_character(code, codes) > 0))
            writer_u8(w, '*');
    }
    return writer_finish(w);
}

const char *ddnet_rule_mask_text(struct protocol_context *ctx, const struct rule *rule,
                                 const char *text, struct writer *w)
{
    bool hits[FOLD_TEXT_MAX] = { 0 };

    search_text(&ddnet_route_of(ctx)->searcher, rule, text, hits);
    return write_masked(w, text, hits);
}

static void mask(struct protocol_context *ctx, struct ddnet_edit *edit, const struct rule *rule)
{
    enum { COMMAND_LEN = sizeof DDNET_WHISPER_COMMAND - 1 };
    struct ddnet_route *route = ddnet_route_of(ctx);
    struct ddnet_speech speech;
    const char *text = ddnet_speech_read(&edit->message, &speech);
    bool hits[FOLD_TEXT_MAX] = { 0 };
    char line[FOLD_TEXT_MAX];
    struct writer w = writer_of(line, sizeof line);

    if (!text)
        return;
    search_text(&route->searcher, rule, text, hits + COMMAND_LEN);
    if (speech.is_whisper) {
        snprintf(line, sizeof line, DDNET_WHISPER_COMMAND "%s", text);
        search_text(&route->searcher, rule, line, hits);
    } else if (ddnet_is_speech(edit->message.kind)) {
        ddnet_chat_spare(route, text, hits + COMMAND_LEN);
    }
    ddnet_speech_replace(edit, write_masked(&w, text, hits + COMMAND_LEN));
}

void ddnet_rule_rewrite(struct protocol_context *ctx, const struct rule *rule,
                        struct ddnet_edit *edit)
{
    if (rule->action == RULE_MASK)
        mask(ctx, edit, rule);
    else
        replace(ctx, edit, rule->argument);
}
