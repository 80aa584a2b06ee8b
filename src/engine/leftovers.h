/*
 * The records that an earlier process has left. Each stays in its slot until its route starts, so
 * a start that fails or is killed on the way loses none.
 */
#pragma once

#include "engine/resume.h"

/*
 * Sets engine->resume, before any route runs, and goes through the table's slots. `verdict` is
 * RESUME_DONE, or why none of them can be used. Fails only for lack of memory.
 */
bool leftovers_read(struct resume *resume, struct engine *engine, enum resume_outcome verdict,
                    uint64_t now_ns);
bool leftovers_have_sessions(const struct resume *resume);
/* Frees the list, and leaves the slots as they are. */
void leftovers_free(struct resume *resume);

/* For a route that starts, before it reads: takes its sessions up, and writes its records. */
void leftovers_take_up(struct shard *shard);
/* Drops those of routes that are not to come. `timeout_of` gives a waiting route's, or else 0. */
void leftovers_sweep(struct resume *resume, uint64_t (*timeout_of)(void *arg, const char *route),
                     void *arg, uint64_t now_ns);

/* Notes what has become of a returning session, unless it came through an upgrade. */
void leftovers_count(struct session *session);
/* Logs what has been noted, and adds it to the totals. Either argument may be NULL. */
void leftovers_report(struct resume *resume, const char *route);
