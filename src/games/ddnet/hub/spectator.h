/*
 * Whether a player is only looking. Tuning follows the camera, so a spectator who looks at a portal
 * is sent its marker too. New clients say in every input that they are spectating. For the others
 * the server's snapshots tell, and those are read only while there is reason to. Start it zeroed.
 */
#pragma once

#include "base/saved.h"
#include "games/ddnet/wire/message.h"

struct ddnet_spectator {
    bool flagged;   /* By the client's input. */
    bool detached;  /* By the server's snapshots. */
    bool asked;     /* By a request that the snapshots have yet to bear out. */
    bool flag_lags; /* The snapshots have shown the return, and the input has yet to. */
    unsigned snapshots_to_read;

    uint8_t *parts; /* Of a snapshot that comes in several messages. */
    size_t parts_len;
    int32_t parts_tick;
    int32_t next_part;
};

/* Frees all, and leaves it as new. */
void ddnet_spectator_reset(struct ddnet_spectator *spectator);
bool ddnet_spectator_is_spectating(const struct ddnet_spectator *spectator);
/* Whether it needs the snapshots just now. */
bool ddnet_spectator_is_reading(const struct ddnet_spectator *spectator);
/* Makes it read the next few snapshots. */
void ddnet_spectator_check(struct ddnet_spectator *spectator);

void ddnet_spectator_see_flags(struct ddnet_spectator *spectator, int32_t player_flags);
/* Any message from the client. */
void ddnet_spectator_see_request(struct ddnet_spectator *spectator,
                                 const struct ddnet_message *message);
/* A DDNET_SNAP, DDNET_SNAPSINGLE or DDNET_SNAPEMPTY. False if it could not be understood. */
bool ddnet_spectator_see_snapshot(struct ddnet_spectator *spectator,
                                  const struct ddnet_message *message);

void ddnet_spectator_keep(struct ddnet_spectator *spectator, struct saved *saved);
