/* `register`: keeps a route in the game's browser for as long as players can join it. */
#pragma once

#include "base/saved.h"
#include "games/context.h"
#include "games/ddnet/listing/exposure.h"
#include "model/listing.h"

/* When the route has opened or changed. */
void ddnet_listing_follow_spec(struct protocol_context *ctx);
void ddnet_listing_stop(struct protocol_context *ctx);
void ddnet_listing_close(struct protocol_context *ctx);
void ddnet_listing_wake(struct protocol_context *ctx);
/* The server has answered a query, with its clients or without. */
void ddnet_listing_see_answer(struct protocol_context *ctx);
/* What the server sends to players. */
void ddnet_listing_see_message(struct protocol_context *ctx, const struct ddnet_message *message);
void ddnet_listing_see_hostname(struct protocol_context *ctx, const char *hostname);

/* The protocol's functions of these names. */
void ddnet_listing_posted(struct protocol_context *ctx, size_t slot,
                          const struct post_result *result);
void ddnet_listing_describe(struct protocol_context *ctx, struct listing_info *info);
enum drop ddnet_listing_intercept(struct protocol_context *ctx, const uint8_t *data, size_t len);
/* What a challenge must bear, on a route that intercepts. All zeros until it has registered. */
const char *ddnet_listing_secret(const struct protocol_context *ctx);

/* Saving needs a route that has a listing. ddnet_listing_follow_spec() is to follow restoring. */
void ddnet_listing_keep(struct protocol_context *ctx, struct saved *saved);
