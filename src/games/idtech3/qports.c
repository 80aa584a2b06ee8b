#include "games/idtech3/qports.h"

#include <stdlib.h>

bool qports_init(struct qports *qports)
{
    *qports = (struct qports){ 0 };
    list_init(&qports->vacant);
    return TABLE_INIT(&qports->by_key, struct qport_slot, by_key, key) &&
           TABLE_INIT(&qports->by_source, struct qport_slot, by_source, source);
}

static void forget_source(struct qports *qports, struct qport_slot *qport_slot)
{
    if (qport_slot->source.port)
        table_remove(&qports->by_source, qport_slot);
    qport_slot->source.port = 0;
}

static void occupy(struct qports *qports, struct qport_slot *qport_slot)
{
    if (list_linked(&qport_slot->vacant))
        qports->vacant_count--;
    list_remove(&qport_slot->vacant);
}

static void forget(struct qports *qports, struct qport_slot *qport_slot)
{
    occupy(qports, qport_slot);
    forget_source(qports, qport_slot);
    table_remove(&qports->by_key, qport_slot);
    free(qport_slot);
}

void qports_fini(struct qports *qports)
{
    LIST_EACH_OF (struct qport_slot, qport_slot, &qports->vacant, vacant)
        free(qport_slot);
    table_fini(&qports->by_key);
    table_fini(&qports->by_source);
}

static struct qport_slot *unless_expired(struct qports *qports, struct qport_slot *qport_slot,
                                         uint64_t now_ns)
{
    if (!qport_slot || qport_slot->users || now_ns - qport_slot->heard_ns < QPORT_SLOT_LIFE_NS)
        return qport_slot;
    forget(qports, qport_slot);
    return NULL;
}

struct qport_slot *qports_find(struct qports *qports, const struct qport_slot_key *key,
                               uint64_t now_ns)
{
    return unless_expired(qports, table_find(&qports->by_key, key), now_ns);
}

struct qport_slot *qports_find_source(struct qports *qports, const struct addr *source,
                                      uint64_t now_ns)
{
    return unless_expired(qports, table_find(&qports->by_source, source), now_ns);
}

struct qport_slot *qports_join(struct qports *qports, const struct qport_slot_key *key,
                               const struct addr *client, uint64_t now_ns)
{
    struct qport_slot *qport_slot = qports_find(qports, key, now_ns);

    if (!qport_slot) {
        qport_slot = malloc(sizeof *qport_slot);
        if (!qport_slot)
            return NULL;
        *qport_slot = (struct qport_slot){ .key = *key, .client = *client };
        table_insert(&qports->by_key, qport_slot);
    }
    occupy(qports, qport_slot);
    qport_slot->users++;
    qport_slot->heard_ns = now_ns;
    return qport_slot;
}

void qports_leave(struct qports *qports, struct qport_slot *qport_slot)
{
    if (!qport_slot || --qport_slot->users > 0)
        return;
    if (!qport_slot->confirmed) {
        forget(qports, qport_slot);
        return;
    }
    if (qports->vacant_count == QPORTS_VACANT_MAX)
        forget(qports, CONTAINER_OF(list_first(&qports->vacant), struct qport_slot, vacant));
    list_append(&qports->vacant, &qport_slot->vacant);
    qports->vacant_count++;
}

void qports_confirm(struct qports *qports, struct qport_slot *qport_slot, uint64_t session_id,
                    const struct addr *client, const struct addr *source)
{
    struct qport_slot *before = table_find(&qports->by_source, source);

    if (before)
        forget_source(qports, before);
    forget_source(qports, qport_slot);
    qport_slot->confirmed = true;
    qport_slot->session_id = session_id;
    qport_slot->client = *client;
    qport_slot->source = *source;
    if (source->port)
        table_insert(&qports->by_source, qport_slot);
}

static struct qport_slot *restore(struct qports *qports, const struct qport_slot *was,
                                  uint64_t now_ns)
{
    struct qport_slot *qport_slot = qports_join(qports, &was->key, &was->client, now_ns);

    if (!qport_slot || !was->confirmed || was->session_id < qport_slot->session_id)
        return qport_slot;
    qports_confirm(qports, qport_slot, was->session_id, &was->client, &was->source);
    qport_slot->heard_ns = MIN(was->heard_ns, now_ns);
    qport_slot->dismissed_ns = was->dismissed_ns;
    return qport_slot;
}

struct qport_slot *qports_keep_slot(struct qports *qports, struct qport_slot *qport_slot,
                                    struct saved *saved, uint32_t number, uint64_t now_ns)
{
    struct qport_slot was = qport_slot ? *qport_slot : (struct qport_slot){ 0 };

    if (!saved_enter(saved, number, qport_slot))
        return qport_slot;
    saved_bytes(saved, 1, was.key.ip.bytes, sizeof was.key.ip.bytes);
    SAVED_UNSIGNED(saved, 2, was.key.qport);
    saved_addr(saved, 3, &was.client);
    SAVED_UNSIGNED(saved, 4, was.heard_ns);
    SAVED_UNSIGNED(saved, 5, was.dismissed_ns);
    SAVED_BOOL(saved, 6, was.confirmed);
    SAVED_UNSIGNED(saved, 7, was.session_id);
    saved_addr(saved, 8, &was.source);
    saved_leave(saved);
    if (saved->restoring && !(qport_slot = restore(qports, &was, now_ns)))
        saved_fail_no_memory(saved);
    return qport_slot;
}

void qports_keep_vacant(struct qports *qports, struct saved *saved, uint32_t number,
                        uint64_t now_ns)
{
    struct qport_slot *restored;

    if (saved->restoring) {
        while ((restored = qports_keep_slot(qports, NULL, saved, number, now_ns)))
            qports_leave(qports, restored);
        return;
    }
    LIST_EACH_OF (struct qport_slot, each, &qports->vacant, vacant)
        qports_keep_slot(qports, each, saved, number, now_ns);
}
