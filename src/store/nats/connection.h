/* One connection to NATS with JetStream. Nothing here ever gives out a credential. */
#pragma once

#include "base/addr.h"
#include "base/error.h"

#include <nats/nats.h>

/* How long any one call waits for the server. */
enum { NATS_WAIT_MS = 2000 };
/* The fewest that outlast the loss of a node. */
enum { NATS_REPLICAS = 3 };
enum { NATS_SERVERS_MAX = 16 };

struct nats_servers {
    char urls[NATS_SERVERS_MAX][sizeof "nats://" + sizeof(struct endpoint_text)];
    int count;
};

/* Where to connect, and as whom. */
struct nats_target {
    natsOptions *options;
    struct nats_servers named;
    struct nats_servers learned; /* The rest of their cluster, for when none of those answers. */
    char shown[256];             /* The servers, for a log. */
};

struct nats_connection {
    natsConnection *nats;
    jsCtx *js;
};

/*
 * From URLs separated by commas, and the environment's NATS_USER, NATS_PASSWORD, NATS_TOKEN,
 * NATS_CREDS, NATS_CA, NATS_CERT and NATS_KEY. Needs nats_target_fini() even on failure.
 */
bool nats_target_init(struct nats_target *target, const char *urls, const char *client_name,
                      struct error *err);
void nats_target_fini(struct nats_target *target);

/* It never reconnects by itself, so no write outlives it. Close it even on failure. */
bool connection_open(struct nats_connection *connection, struct nats_target *target,
                     struct error *err);
/* Notes the servers that the cluster has told of, for the next connection_open(). */
void connection_learn(const struct nats_connection *connection, struct nats_target *target);
void connection_close(struct nats_connection *connection);

/* True for NATS_OK. Otherwise the error is `doing`, a colon and the cause. */
bool nats_check(natsStatus status, const char *doing, struct error *err);
/* The same for a call to JetStream's API, which has responders wherever JetStream is turned on. */
bool nats_check_api(natsStatus status, const char *doing, struct error *err);
