#include "engine/resume.h"

#include "base/text.h"
#include "engine/call.h"
#include "games/game.h"

static void keep_session(struct resume_record *record, struct saved *saved)
{
    struct session_origin *origin = &record->origin;

    saved_text(saved, 1, record->game, sizeof record->game);
    SAVED_UP_TO(saved, 2, origin->id, RESUME_ID_MAX);
    saved_peer(saved, 3, &origin->peer);
    saved_addr(saved, 4, &origin->source);
    saved_addr(saved, 5, &origin->server);
    SAVED_UP_TO(saved, 6, origin->trust, TRUST_PROVEN);
    SAVED_UP_TO(saved, 7, origin->answers, INT64_MAX);
    SAVED_UNSIGNED(saved, 8, record->born_ns);
    SAVED_UNSIGNED(saved, 9, record->timeout_ms);
    SAVED_UNSIGNED(saved, 10, record->linger_ms);
    saved_view(saved, 11, &record->state, RESUME_RECORD_MAX);
}

void resume_record_keep(struct resume_record *record, struct saved *saved)
{
    saved_text(saved, 1, record->route, sizeof record->route);
    if ((record->is_route = saved_enter(saved, 2, record->is_route))) {
        SAVED_UNSIGNED(saved, 1, record->cookie_key.words[0]);
        SAVED_UNSIGNED(saved, 2, record->cookie_key.words[1]);
        saved_leave(saved);
    }
    if ((record->is_session = saved_enter(saved, 3, record->is_session))) {
        keep_session(record, saved);
        saved_leave(saved);
    }
}

static bool commit(struct resume_slot *slot, const struct shard *shard,
                   struct resume_record *record)
{
    struct saved saved;

    text_copy(record->route, sizeof record->route, shard->spec->name);
    saved_start_saving(&saved, resume_slot_draft(slot), RESUME_RECORD_MAX);
    resume_record_keep(record, &saved);
    if (!saved.failed)
        resume_slot_commit(slot, saved.out.len);
    return !saved.failed;
}

static bool write_session(struct session *session)
{
    const struct shard *shard = session->shard;
    const struct protocol_session *view = &session->view;
    struct resume_record record = {
        .is_session = true,
        .origin = { view->peer, view->source, session->server, view->id, view->trust,
                    session->counts[DOWN].received },
        .born_ns = session->born_ns,
        .timeout_ms = view->timeout_ms,
        .linger_ms = view->linger_ms,
    };
    struct call call = call_for_session(session);
    uint8_t state[RESUME_STATE_BYTES];
    struct saved saved;

    saved_start_saving(&saved, state, sizeof state);
    if (shard->protocol->keep_for_crash)
        shard->protocol->keep_for_crash(&call.ctx, &saved);
    record.state = reader_of(state, saved.out.len);
    text_copy(record.game, sizeof record.game, shard->spec->game->name);
    return !saved.failed && commit(session->resume_slot, shard, &record);
}

static void count(atomic_size_t *sessions, bool before, bool after)
{
    if (before != after)
        atomic_fetch_add(sessions, after ? 1 : SIZE_MAX);
}

void resume_update(struct session *session)
{
    struct resume *resume = session->shard->engine->resume;
    bool wanted = session->proven && session->state == SESSION_LIVE;
    bool had_slot = session->resume_slot != NULL;

    if (!resume)
        return;
    if (wanted && !had_slot)
        session->resume_slot = resume_table_take(&resume->table);
    if (wanted && session->resume_slot) {
        bool rewrites = !had_slot || session->view.resume_state_changed;

        session->view.resume_state_changed = false;
        session->resume_slot->heard_ns = session->resume_heard_ns = session->active_ns;
        /* An outdated record is worse than none. */
        if (rewrites && !write_session(session))
            resume_table_return(&resume->table, &session->resume_slot);
    } else {
        resume_table_return(&resume->table, &session->resume_slot);
    }
    count(&resume->recorded, had_slot, session->resume_slot != NULL);
    count(&resume->unrecorded, session->unrecorded, wanted && !session->resume_slot);
    session->unrecorded = wanted && !session->resume_slot;
}

void resume_write_shard(struct shard *shard)
{
    struct resume *resume = shard->engine->resume;

    if (!resume || shard->stop_by_ns)
        return;
    if (shard->resume_slot || (shard->resume_slot = resume_table_take(&resume->table)))
        commit(shard->resume_slot, shard,
               &(struct resume_record){ .is_route = true, .cookie_key = shard->view.cookie_key });
    SESSION_EACH (session, shard) {
        session->view.resume_state_changed = true;
        resume_settle(session);
    }
}

void resume_erase_shard(struct shard *shard)
{
    if (shard->resume_slot)
        resume_table_return(&shard->engine->resume->table, &shard->resume_slot);
}

void resume_note_id(struct engine *engine, uint64_t id)
{
    _Atomic uint64_t *last = engine->resume ? &engine->resume->table.header->last_session_id : NULL;
    uint64_t seen = last ? *last : id;

    while (seen < id && !atomic_compare_exchange_weak(last, &seen, id))
        continue;
}
