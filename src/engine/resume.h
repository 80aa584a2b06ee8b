/*
 * What outlives a crash: a small record for each route and each proven session. This part keeps
 * them true, and engine/leftovers.h takes up those of an earlier process.
 */
#pragma once

#include "base/saved.h"
#include "engine/keep.h"
#include "engine/resume_table.h"
#include "model/resume_counts.h"

/* How far a record's time of the last traffic may lag. */
#define RESUME_LAG_NS (100 * NS_PER_MS)

/* JSON carries ids up to 2^53, and there must be room for more. */
#define RESUME_ID_MAX (UINT64_C(1) << 52)

enum { RESUME_GAME_MAX = 31 };

struct resume {
    struct resume_table table;
    atomic_size_t recorded;
    atomic_size_t unrecorded; /* Proven sessions that have found no slot. */

    /* For the control thread, and for a worker while that waits. */
    struct leftover *leftovers;
    size_t leftover_count;
    bool is_restart; /* Routes that are restored whole come from the folder, not an upgrade. */
    uint64_t unreported[RESUME_OUTCOMES];
    uint64_t outcomes[RESUME_OUTCOMES];
};

struct resume_record {
    char route[ROUTE_NAME_MAX + 1];
    bool is_route;
    struct cookie_key cookie_key;

    bool is_session;
    char game[RESUME_GAME_MAX + 1];
    struct session_origin origin;
    uint64_t born_ns;
    uint32_t timeout_ms;
    uint32_t linger_ms;
    struct reader state; /* What the protocol's `keep_for_crash` saved. */
};

void resume_record_keep(struct resume_record *record, struct saved *saved);

/* All the rest does nothing where engine->resume is NULL. */

/* Writes the records of a route that starts or has changed, and of its sessions. */
void resume_write_shard(struct shard *shard);
void resume_erase_shard(struct shard *shard);
/* Notes that this id has been given out. */
void resume_note_id(struct engine *engine, uint64_t id);
/* Makes, rewrites or erases the session's record. Never from inside a protocol's call. */
void resume_update(struct session *session);

/* The same if it is needed, at the cost of a few comparisons. */
static inline void resume_settle(struct session *session)
{
    if (session->resume_slot ? session->view.resume_state_changed ||
                                   session->active_ns - session->resume_heard_ns > RESUME_LAG_NS
                             : session->proven && session->shard->engine->resume)
        resume_update(session);
}
