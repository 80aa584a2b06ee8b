/* Runs a backend's probes, and is the one writer of its health. */
#pragma once

#include "engine/shard.h"

/* False without memory. */
bool probing_init(struct shard *shard);
/* For a protocol with a probe. EVENT_SERVER_UP or EVENT_SERVER_DOWN follows. */
void probing_start(struct shard *shard);
/* A datagram on the socket of protocol_ask_server(). */
void probing_receive(struct shard *shard, const uint8_t *data, size_t len);
/* What the traffic itself shows of the server. A protocol that keeps probing knows better. */
void probing_observe_health(struct shard *shard, enum health health);
/* The backend has another address. */
void probing_forget_server(struct shard *shard);
