/*
 * Shaking hands with the server for a client that has echoed a cookie. That client takes itself to
 * be connected and repeats none of the steps, so they are repeated here until they are answered.
 */
#pragma once

#include "base/saved.h"
#include "games/ddnet/state.h"

/* A server that has not answered by then is given up, and the client is told. */
#define DDNET_INTRODUCTION_NS (15 * NS_PER_S)

/* Takes the session's datagram if it belongs to an introduction. DROP_NONE if it is to go on. */
enum drop ddnet_introduction_take(struct protocol_context *ctx, enum direction direction,
                                  const uint8_t *data, size_t len);
uint64_t ddnet_introduction_deadline(const struct ddnet_player *player);
void ddnet_introduction_wake(struct protocol_context *ctx);

void ddnet_introduction_keep(struct ddnet_introduction *introduction, struct saved *saved);
