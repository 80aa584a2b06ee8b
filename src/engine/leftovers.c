#include "engine/leftovers.h"

#include "base/log.h"
#include "engine/call.h"
#include "engine/events.h"
#include "games/game.h"

#include <stdlib.h>
#include <string.h>

struct leftover {
    struct resume_slot *slot; /* NULL once it is dealt with. */
    uint64_t session_id;      /* 0 for a route's. */
    char route[ROUTE_NAME_MAX + 1];
};

void leftovers_report(struct resume *resume, const char *route)
{
    for (enum resume_outcome outcome = 0; resume && outcome < RESUME_OUTCOMES; outcome++) {
        uint64_t count = resume->unreported[outcome];

        resume->outcomes[outcome] += count;
        resume->unreported[outcome] = 0;
        if (count && outcome == RESUME_DONE)
            log_info("sessions resumed", FIELD_COUNT("count", count), FIELD_TEXT("route", route));
        else if (count)
            log_warn("resume records dropped", FIELD_TEXT("reason", resume_outcome_name(outcome)),
                     FIELD_COUNT("count", count), FIELD_TEXT("route", route));
    }
}

void leftovers_count(struct session *session)
{
    const struct shard *shard = session->shard;
    struct resume *resume = shard->engine->resume;

    if (session->returning && resume && (resume->is_restart || !shard->is_restored))
        resume->unreported[session->state == SESSION_LIVE   ? RESUME_DONE
                           : session->ending == END_TIMEOUT ? RESUME_EXPIRED
                           : shard->stop_by_ns              ? RESUME_ROUTE_GONE
                                                            : RESUME_CLOSED]++;
    session->returning = false;
}

static bool read_record(const struct resume_slot *slot, struct resume_record *record)
{
    struct reader bytes;
    struct saved saved;

    *record = (struct resume_record){ 0 };
    if (!resume_slot_read(slot, &bytes))
        return false;
    saved_start_restoring(&saved, bytes.data, bytes.len);
    resume_record_keep(record, &saved);
    return !saved.failed && record->is_route != record->is_session &&
           record->is_session == (record->origin.id != 0);
}

static bool is_plausible(const struct resume_slot *slot, const struct resume_record *record,
                         uint64_t now_ns)
{
    return record->is_route ||
           (slot->heard_ns <= now_ns &&
            (record->origin.trust == TRUST_PROVEN ||
             (record->origin.trust == TRUST_UNKNOWN && record->origin.answers > 0)));
}

static int by_route_and_id(const void *a, const void *b)
{
    const struct leftover *left = a;
    const struct leftover *right = b;
    int order = strcmp(left->route, right->route);

    return order ? order
                 : (left->session_id > right->session_id) - (left->session_id < right->session_id);
}

bool leftovers_read(struct resume *resume, struct engine *engine, enum resume_outcome verdict,
                    uint64_t now_ns)
{
    struct resume_table *table = &resume->table;
    uint64_t last_id = table->header->last_session_id;

    resume->leftovers = calloc(table->count - table->free_count, sizeof *resume->leftovers);
    if (!resume->leftovers)
        return false;
    if (last_id > RESUME_ID_MAX || verdict == RESUME_OTHER_BOOT)
        last_id = 0;
    for (size_t index = 1; index < table->count; index++) {
        struct resume_slot *slot = resume_table_at(table, index);
        struct leftover *leftover = &resume->leftovers[resume->leftover_count];
        struct resume_record record = { 0 };
        bool is_whole;

        if (!slot->current)
            continue;
        /* A record that has crashed one start is not even read. */
        is_whole = verdict != RESUME_CRASHED && read_record(slot, &record);
        if (verdict == RESUME_DONE && is_whole && is_plausible(slot, &record, now_ns)) {
            *leftover = (struct leftover){ slot, record.origin.id };
            memcpy(leftover->route, record.route, sizeof leftover->route);
            resume->leftover_count++;
            last_id = MAX(last_id, record.origin.id);
            continue;
        }
        /* Only a session's slot has a time. */
        if (verdict == RESUME_DONE || slot->heard_ns)
            resume->unreported[verdict == RESUME_DONE ? RESUME_DAMAGED : verdict]++;
        resume_table_return(table, &slot);
    }
    qsort(resume->leftovers, resume->leftover_count, sizeof *resume->leftovers, by_route_and_id);
    leftovers_report(resume, NULL);
    table->header->last_session_id = last_id;
    engine->last_session_id = MAX(engine->last_session_id, last_id);
    engine->resume = resume;
    return true;
}

bool leftovers_have_sessions(const struct resume *resume)
{
    for (size_t i = 0; i < resume->leftover_count; i++)
        if (resume->leftovers[i].session_id)
            return true;
    return false;
}

void leftovers_free(struct resume *resume)
{
    free(resume->leftovers);
    resume->leftovers = NULL;
    resume->leftover_count = 0;
}

static bool restore_protocol(struct session *session, const struct resume_record *record)
{
    const struct protocol *protocol = session->shard->protocol;
    struct call call = call_for_session(session);
    struct saved saved;

    saved_start_restoring(&saved, record->state.data, record->state.len);
    if (protocol->keep_for_crash)
        protocol->keep_for_crash(&call.ctx, &saved);
    return !saved.failed;
}

/* On success the slot is the session's. */
static enum resume_outcome reopen(struct shard *shard, struct leftover *leftover,
                                  const struct resume_record *record)
{
    uint64_t heard_ns = leftover->slot->heard_ns;
    struct session *session;

    if (heard_ns + shard->spec->timeout_ns <= shard->worker->now_ns)
        return RESUME_EXPIRED;
    if (strcmp(record->game, shard->spec->game->name) != 0)
        return RESUME_ROUTE_CHANGED;
    if (shard->session_count >= shard->spec->max_sessions)
        return RESUME_NO_ROOM;
    session = session_reopen(shard, &record->origin);
    if (!session)
        return RESUME_ROUTE_CHANGED;
    session->active_ns = session->resume_heard_ns = MIN(heard_ns, shard->worker->now_ns);
    session->born_ns = MIN(record->born_ns, session->active_ns);
    session->view.timeout_ms = record->timeout_ms;
    session->view.linger_ms = record->linger_ms;
    if (!restore_protocol(session, record)) {
        session->returning = false;
        engine_discard_session(session, END_STOPPED, resume_outcome_name(RESUME_DAMAGED));
        return RESUME_DAMAGED;
    }
    session->resume_slot = leftover->slot;
    shard->engine->resume->recorded++;
    leftover->slot = NULL;
    return RESUME_DONE;
}

static void take_up(struct resume *resume, struct shard *shard)
{
    for (size_t i = 0; i < resume->leftover_count; i++) {
        struct leftover *leftover = &resume->leftovers[i];
        struct resume_record record;

        if (!leftover->slot || strcmp(leftover->route, shard->spec->name) != 0)
            continue;
        if (!shard->is_restored && read_record(leftover->slot, &record)) {
            enum resume_outcome outcome =
                record.is_session ? reopen(shard, leftover, &record) : RESUME_DONE;

            /* shard_resume() counts those that have come this far. */
            resume->unreported[outcome] += outcome != RESUME_DONE;
            if (record.is_route)
                shard->view.cookie_key = record.cookie_key;
        }
        resume_table_return(&resume->table, &leftover->slot);
    }
    shard_resume(shard, true);
}

void leftovers_take_up(struct shard *shard)
{
    struct resume *resume = shard->engine->resume;

    if (resume && resume->leftover_count > 0) {
        resume->table.header->resuming++;
        take_up(resume, shard);
        resume_write_shard(shard);
        resume->table.header->resuming--;
    } else {
        resume_write_shard(shard);
    }
}

void leftovers_sweep(struct resume *resume, uint64_t (*timeout_of)(void *arg, const char *route),
                     void *arg, uint64_t now_ns)
{
    uint64_t timeout_ns = 0;
    size_t kept = 0;
    char route[ROUTE_NAME_MAX + 1] = "";

    if (resume->leftover_count == 0)
        return;
    for (size_t i = 0; i < resume->leftover_count; i++) {
        struct leftover leftover = resume->leftovers[i];

        if (!leftover.slot)
            continue;
        if (strcmp(route, leftover.route) != 0) {
            leftovers_report(resume, route);
            memcpy(route, leftover.route, sizeof route);
            timeout_ns = timeout_of(arg, route);
        }
        if (timeout_ns && (!leftover.session_id || leftover.slot->heard_ns + timeout_ns > now_ns)) {
            resume->leftovers[kept++] = leftover;
            continue;
        }
        if (leftover.session_id)
            resume->unreported[timeout_ns ? RESUME_EXPIRED : RESUME_ROUTE_GONE]++;
        resume_table_return(&resume->table, &leftover.slot);
    }
    leftovers_report(resume, route);
    resume->leftover_count = kept;
    if (kept == 0)
        leftovers_free(resume);
}
