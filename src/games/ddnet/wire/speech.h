/* Chat in both dialects. 0.7 has three ways to say what 0.6 puts in one line. */
#pragma once

#include "games/ddnet/wire/message.h"

enum ddnet_chat_mode { DDNET_CHAT_ALL = 1, DDNET_CHAT_TEAM, DDNET_CHAT_WHISPER };

/* What rules see before a whisper by mode, as if it were 0.6's. */
#define DDNET_WHISPER_COMMAND "/w "

/* It may point into itself, so is not to be copied. */
struct ddnet_speech {
    const char *line; /* As it was typed. NULL if the message is cut short. */
    bool is_whisper;  /* By its mode. Then the line is no command, however it begins. */
    char joined[DDNET_BODY_READ_MAX + 1];
};

static inline bool ddnet_is_speech(unsigned kind)
{
    return kind == DDNET_CL_SAY || kind == DDNET_CL_COMMAND;
}

/* Returns out->line: for a CL_COMMAND "/name arguments", and for any other message its text. */
const char *ddnet_speech_read(const struct ddnet_message *message, struct ddnet_speech *out);
/* The line if a server would run it as a command, or else NULL. */
const char *ddnet_speech_command(const struct ddnet_message *message, struct ddnet_speech *out);
/* Puts in another line, for a message that has one. A CL_COMMAND's must begin with a slash. */
void ddnet_speech_replace(struct ddnet_edit *edit, const char *line);
/* Begins an SV_CHAT from the server itself, up to its text. */
void ddnet_write_notice_head(struct writer *w, const struct ddnet_wire *wire);
