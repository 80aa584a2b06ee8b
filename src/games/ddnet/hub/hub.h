/* Portals, and sending a player on to another route. */
#pragma once

#include "games/ddnet/state.h"
#include "games/protocol.h"

/* The tag of the commands that are submitted here. */
enum { DDNET_HUB_TAG = 0 };

/* Any message from the server. Call ddnet_hub_decide() after the packet's last one. */
void ddnet_hub_see(struct protocol_context *ctx, const struct ddnet_message *message);
void ddnet_hub_decide(struct protocol_context *ctx);
bool ddnet_hub_reads_snapshots(const struct protocol_context *ctx);
/* Whether it must see this kind of unreliable message for now. */
bool ddnet_hub_reads(const struct protocol_context *ctx, unsigned kind);

bool ddnet_hub_can_redirect(const struct ddnet_player *player);
/* Asks the control thread, which answers with ddnet_hub_move() if the destination is up. */
void ddnet_hub_ask_move(struct protocol_context *ctx, const char *destination, const char *by,
                        enum level level);
void ddnet_hub_move(struct protocol_context *ctx, const struct order *order);
void ddnet_hub_reply(struct protocol_context *ctx, const struct command *command,
                     const struct command_result *result);

/* For ORDER_EVACUATE. */
bool ddnet_hub_evacuate(struct protocol_context *ctx, const struct order *order);
/* Has the server watched for as long as anything depends on its health. */
void ddnet_hub_review_watch(struct protocol_context *ctx);

/* When a redirected player counts as gone; NEVER for any other. */
uint64_t ddnet_hub_deadline(const struct ddnet_player *player);
void ddnet_hub_wake(struct protocol_context *ctx);

void ddnet_hub_keep(struct protocol_context *ctx, struct saved *saved);
