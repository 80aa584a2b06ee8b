/* Shows one chunk's message, field by field. */
#pragma once

#include "games/ddnet/wire/packet.h"
#include "games/dissector.h"

/* What earlier messages of a connection tell about later ones. Start it zeroed. */
struct ddnet_recollection {
    size_t tuning_count;
    int32_t tuning[SHOWN_NUMBERS_MAX];
    int32_t own_id;        /* From 0.7's SV_CLIENTINFO. */
    bool asked_for_secret; /* The console answers a bare variable with its value. */
};

/* Fills in the name, the body and the fields. Only a chunk that is news changes `recollection`. */
void ddnet_dissect_message(const struct ddnet_wire *wire, const struct ddnet_chunk *chunk,
                           struct ddnet_recollection *recollection, bool is_news, bool corrupted,
                           struct shown_message *out);
