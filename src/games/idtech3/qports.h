/*
 * Who sits in which of the server's slots. A server knows a player by address and qport, and gives
 * the slot to whoever connects with that qport or from that port. When all players share one
 * address, the relay must keep them apart.
 */
#pragma once

#include "base/addr.h"
#include "base/list.h"
#include "base/saved.h"
#include "base/table.h"

struct protocol_session;

/* The longest default sv_timeout: a slot may outlive its player's last datagram by this much. */
#define QPORT_SLOT_LIFE_NS (240 * NS_PER_S)

/* Slots that no session uses; beyond this the oldest is forgotten. Each took a real join. */
enum { QPORTS_VACANT_MAX = 4096 };

/* A slot as the server sees it. `ip` is the client's with a source pool, and zero without. */
struct qport_slot_key {
    struct ip ip;
    uint16_t qport;
};

struct qport_slot {
    struct table_node by_key;
    struct table_node by_source;
    struct list vacant;
    struct qport_slot_key key;
    struct addr client;
    size_t users;
    uint64_t heard_ns;
    uint64_t dismissed_ns; /* When a banned player was last heard in play, or told to leave. */
    /* The rest holds once the server has shown that the slot exists. */
    bool confirmed;
    uint64_t session_id;             /* The session that the server writes to. */
    struct protocol_session *holder; /* The same, until it gives the slot up; or NULL. */
    struct addr source;              /* That session's; port 0 once it is no longer in the index. */
};

struct qports {
    struct table by_key;
    struct table by_source;
    struct list vacant; /* Oldest first. */
    size_t vacant_count;
};

/* Call qports_fini() even if it fails. */
bool qports_init(struct qports *qports);
void qports_fini(struct qports *qports);

/* These return NULL for none. What they return is valid until the next call that is not a find. */
struct qport_slot *qports_find(struct qports *qports, const struct qport_slot_key *key,
                               uint64_t now_ns);
struct qport_slot *qports_find_source(struct qports *qports, const struct addr *source,
                                      uint64_t now_ns);

/* Uses the slot, making an unconfirmed one for `client` if there is none. NULL without memory. */
struct qport_slot *qports_join(struct qports *qports, const struct qport_slot_key *key,
                               const struct addr *client, uint64_t now_ns);
/* Accepts NULL. A confirmed slot stays reserved for QPORT_SLOT_LIFE_NS after it was last heard. */
void qports_leave(struct qports *qports, struct qport_slot *qport_slot);
/* Gives a slot that this session uses to it. */
void qports_confirm(struct qports *qports, struct qport_slot *qport_slot, uint64_t session_id,
                    const struct addr *client, const struct addr *source);

/*
 * Saves the slot as a record of this number, or joins the one that was saved; NULL if there is
 * none. Of two sessions that say different things, the later one is believed.
 */
struct qport_slot *qports_keep_slot(struct qports *qports, struct qport_slot *qport_slot,
                                    struct saved *saved, uint32_t number, uint64_t now_ns);
/* The slots that no session uses. Sessions keep their own. */
void qports_keep_vacant(struct qports *qports, struct saved *saved, uint32_t number,
                        uint64_t now_ns);
