#include "games/ddnet/rules/rewrite.h"

#include "base/text.h"
#include "games/ddnet/rules/cut.h"
#include "games/ddnet/wire/chat.h"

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

/*
 * A star for each character that shows, so the text never grows. It can shrink, so `text_len` ends
 * where the server would have cut: a cut further on could end a word that no rule has seen.
 */
static const char *write_masked(struct writer *w, const char *text, size_t text_len,
                                const bool hits[])
{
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

enum { COMMAND_LEN = sizeof DDNET_WHISPER_COMMAND - 1 };

/* Marks the matches in the first `len` bytes of the line. `hits` begins COMMAND_LEN before it. */
static void search_start(struct protocol_context *ctx, const struct rule *rule, const char *line,
                         size_t len, bool is_whisper, bool hits[FOLD_TEXT_MAX])
{
    struct searcher *searcher = &ddnet_route_of(ctx)->searcher;
    char typed[FOLD_TEXT_MAX];

    snprintf(typed, sizeof typed, DDNET_WHISPER_COMMAND "%.*s", (int)len, line);
    search_text(searcher, rule, typed + COMMAND_LEN, hits + COMMAND_LEN);
    if (is_whisper)
        search_text(searcher, rule, typed, hits);
}

const char *ddnet_rule_mask_text(struct protocol_context *ctx, const struct rule *rule,
                                 const char *text, size_t kept, struct writer *w)
{
    bool hits[FOLD_TEXT_MAX] = { 0 };

    search_start(ctx, rule, text, strlen(text), false, hits);
    if (text[kept])
        search_start(ctx, rule, text, kept, false, hits);
    return write_masked(w, text, kept, hits + COMMAND_LEN);
}

static void mask(struct protocol_context *ctx, struct ddnet_edit *edit, const struct rule *rule)
{
    struct ddnet_speech speech;
    const char *text = ddnet_speech_read(&edit->message, &speech);
    bool hits[FOLD_TEXT_MAX] = { 0 };
    char line[FOLD_TEXT_MAX];
    struct writer w = writer_of(line, sizeof line);
    struct ddnet_cut cut;

    if (!text)
        return;
    cut = ddnet_cut_of(ctx, &edit->message, &speech);
    search_start(ctx, rule, text, strlen(text), speech.is_whisper, hits);
    if (text[cut.least])
        search_start(ctx, rule, text, cut.least, speech.is_whisper, hits);
    if (cut.most > cut.least && text[cut.most])
        search_start(ctx, rule, text, cut.most, speech.is_whisper, hits);
    if (ddnet_is_speech(edit->message.kind) && !speech.is_whisper)
        ddnet_chat_spare(ddnet_route_of(ctx), text, hits + COMMAND_LEN);
    ddnet_speech_replace(edit, write_masked(&w, text, cut.least, hits + COMMAND_LEN));
}

void ddnet_rule_rewrite(struct protocol_context *ctx, const struct rule *rule,
                        struct ddnet_edit *edit)
{
    if (rule->action == RULE_MASK)
        mask(ctx, edit, rule);
    else
        replace(ctx, edit, rule->argument);
}
