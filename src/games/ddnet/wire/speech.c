#include "games/ddnet/wire/speech.h"

#include <stdio.h>
#include <string.h>

enum { TEAM_ALL = 0, NOBODY = -1 };

const char *ddnet_speech_read(const struct ddnet_message *message, struct ddnet_speech *out)
{
    struct ddnet_value value;

    out->line = ddnet_message_text(message);
    out->is_whisper = message->kind == DDNET_CL_SAY &&
                      ddnet_message_field(message, "mode", &value) &&
                      value.number == DDNET_CHAT_WHISPER;
    if (message->kind == DDNET_CL_COMMAND && out->line &&
        ddnet_message_field(message, "name", &value)) {
        snprintf(out->joined, sizeof out->joined, "/%s%s%s", (const char *)value.bytes,
                 *out->line ? " " : "", out->line);
        out->line = out->joined;
    }
    return out->line;
}

const char *ddnet_speech_command(const struct ddnet_message *message, struct ddnet_speech *out)
{
    const char *line = ddnet_is_speech(message->kind) ? ddnet_speech_read(message, out) : NULL;

    return line && line[0] == '/' && !out->is_whisper ? line : NULL;
}

static void replace_command(struct ddnet_edit *edit, const char *line)
{
    const struct ddnet_wire *wire = edit->message.wire;
    const char *space = strchrnul(line, ' ');
    uint8_t body[DDNET_BODY_MAX];
    struct writer w = writer_of(body, sizeof body);

    ddnet_write_id(&w, wire, DDNET_CL_COMMAND);
    ddnet_write_string(&w, line + 1, MIN((size_t)(space - line) - 1, writer_left(&w) - 2));
    ddnet_write_string(&w, space + (*space != 0), writer_left(&w) - 1);
    memcpy(edit->rewritten, body, w.len);
    edit->message = ddnet_message_of(wire, edit->rewritten, w.len);
}

void ddnet_speech_replace(struct ddnet_edit *edit, const char *line)
{
    if (edit->message.kind == DDNET_CL_COMMAND)
        replace_command(edit, line);
    else
        ddnet_edit_replace(edit, ddnet_message_text(&edit->message), line);
}

void ddnet_write_notice_head(struct writer *w, const struct ddnet_wire *wire)
{
    ddnet_write_id(w, wire, DDNET_SV_CHAT);
    ddnet_write_int(w, wire->chat_has_modes ? DDNET_CHAT_ALL : TEAM_ALL);
    ddnet_write_int(w, NOBODY);
    if (wire->chat_has_modes)
        ddnet_write_int(w, NOBODY);
}
