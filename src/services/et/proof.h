/* Asks a game server, afresh and without blocking, whether it shows a key's fingerprint. */
#pragma once

#include "base/list.h"
#include "services/et/servers.h"

#include <event2/event.h>

enum proof_result { PROOF_SHOWN, PROOF_ABSENT, PROOF_WRONG, PROOF_SILENT, PROOF_CANCELLED };

typedef void proof_done(void *arg, enum proof_result result);

/* The proofs under way. */
struct proofs {
    struct event_base *base;
    struct list pending;
    size_t count;
};

void proofs_init(struct proofs *proofs, struct event_base *base);
/* Ends each with PROOF_CANCELLED. */
void proofs_fini(struct proofs *proofs);

/* Unless this fails, `done` runs once, later, within a few seconds. */
bool proofs_start(struct proofs *proofs, const struct addr *server,
                  const struct et_fingerprint *fingerprint, proof_done *done, void *arg,
                  struct error *err);
