#include "games/ddnet/rules/rewrite.h"

#include "games/ddnet/wire/chat.h"
#include "games/ddnet/wire/speech.h"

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

void ddnet_rule_rewrite(struct protocol_context *ctx, const struct rule *rule,
                        struct ddnet_edit *edit)
{
    replace(ctx, edit, rule->argument);
}
