/* What a server makes of a chat line that begins with a slash. */
#pragma once

#include "games/ddnet/state.h"

/* Accepts NULL. */
bool ddnet_chat_toggles_pause(const char *text);
/* Whether it holds only commands that show nobody else any text of the player's choosing. */
bool ddnet_chat_is_silent(const char *text);
/* Writes a chain, "/mc;a;b", with its silent commands alone. False if it is none, or has none. */
bool ddnet_chat_keep_silent(struct writer *w, const char *text);
/* Writes the line with `words` for what it tells others, and still addressed as it was. */
void ddnet_chat_reword(struct writer *w, struct ddnet_route *route, const char *text,
                       const char *words);
/* For a whisper, where its name ends and where its words begin. False for any other line. */
bool ddnet_chat_split_whisper(struct ddnet_route *route, const char *text, size_t *name_end,
                              size_t *words);
/* Of a flag for each byte, clears those that a command needs to do what it did. */
void ddnet_chat_spare(struct ddnet_route *route, const char *text, bool hits[]);
