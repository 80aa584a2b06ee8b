/* Where a server cuts a player's long text. That can end a word: "noobs" shows as "noob". */
#pragma once

#include "games/ddnet/state.h"
#include "games/ddnet/wire/speech.h"

/* The bytes of the line that are kept, which is all of a short one. Releases of DDNet differ. */
struct ddnet_cut {
    size_t least;
    size_t most;
};

/* `speech` is the message's, and has a line. */
struct ddnet_cut ddnet_cut_of(struct protocol_context *ctx, const struct ddnet_message *message,
                              const struct ddnet_speech *speech);
