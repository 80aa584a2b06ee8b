#include "transports/server/fronts.h"

#include "base/log.h"
#include "base/saved.h"
#include "engine/events.h"
#include "engine/observe.h"
#include "transports/server/proxy_header.h"

#include <stdlib.h>
#include <string.h>

/* The last time that a sender's socket spoke for a client. */
struct passage {
    struct table_node node;
    struct list by_age;
    struct peer sender;
    struct peer client;
};

struct passages {
    struct table table;
    struct list by_age;
};

/* One socket may carry many clients, and one client may come through several sockets. */
struct fronts {
    unsigned refs;
    struct passages by_sender;
    struct passages by_client;
};

struct fronts *fronts_new(void)
{
    struct fronts *fronts = calloc(1, sizeof *fronts);

    if (!fronts)
        return NULL;
    fronts->refs = 1;
    list_init(&fronts->by_sender.by_age);
    list_init(&fronts->by_client.by_age);
    if (TABLE_INIT(&fronts->by_sender.table, struct passage, node, sender) &&
        TABLE_INIT(&fronts->by_client.table, struct passage, node, client))
        return fronts;
    fronts_unref(fronts);
    return NULL;
}

struct fronts *fronts_ref(struct fronts *fronts)
{
    fronts->refs++;
    return fronts;
}

void fronts_unref(struct fronts *fronts)
{
    if (!fronts || --fronts->refs > 0)
        return;
    table_free_items(&fronts->by_sender.table);
    table_free_items(&fronts->by_client.table);
    free(fronts);
}

static void keep_passage(struct passage *passage, struct saved *saved)
{
    saved_peer(saved, 1, &passage->sender);
    saved_peer(saved, 2, &passage->client);
    saved_leave(saved);
}

static void keep_passages(struct passages *passages, uint32_t number, struct saved *saved)
{
    LIST_EACH_OF (struct passage, passage, &passages->by_age, by_age)
        if (saved_enter(saved, number, true))
            keep_passage(passage, saved);
    while (saved_enter(saved, number, false)) {
        struct passage *passage = calloc(1, sizeof *passage);

        if (!passage) {
            saved_leave(saved);
            saved_fail_no_memory(saved);
            return;
        }
        keep_passage(passage, saved);
        if (table_find(&passages->table, (char *)passage + passages->table.key_offset))
            saved_fail(saved, "a proxy's client is there twice");
        table_insert(&passages->table, passage);
        list_append(&passages->by_age, &passage->by_age);
    }
}

void fronts_keep(struct fronts *fronts, struct saved *saved)
{
    keep_passages(&fronts->by_sender, 1, saved);
    keep_passages(&fronts->by_client, 2, saved);
}

/* True of at most one passage in a table for each session. */
static bool carries_session(const struct fronts *fronts, const struct shard *shard,
                            const struct passage *passage)
{
    const struct passage *latest = table_find(&fronts->by_client.table, &passage->client);

    return latest && memcmp(&latest->sender, &passage->sender, sizeof latest->sender) == 0 &&
           table_find(&shard->sessions, &passage->client);
}

/* Clients can be forged, so a full table gives up its oldest passage that no session needs. */
static struct passage *take_passage(const struct fronts *fronts, const struct shard *shard,
                                    struct passages *passages)
{
    if (passages->table.count < FRONTS_SPARE_MAX + shard->session_count)
        return calloc(1, sizeof(struct passage));
    for (;;) {
        struct passage *oldest =
            CONTAINER_OF(list_first(&passages->by_age), struct passage, by_age);

        list_remove(&oldest->by_age);
        if (!carries_session(fronts, shard, oldest)) {
            table_remove(&passages->table, oldest);
            return oldest;
        }
        list_append(&passages->by_age, &oldest->by_age);
    }
}

static bool remember(struct fronts *fronts, const struct shard *shard, struct passages *passages,
                     const struct peer *sender, const struct peer *client, bool *has_moved)
{
    struct passage *known =
        table_find(&passages->table, passages == &fronts->by_sender ? sender : client);
    struct passage *passage = known ? known : take_passage(fronts, shard, passages);

    if (!passage)
        return false;
    *has_moved |= known && !addr_equal(&known->sender.addr, &sender->addr);
    passage->sender = *sender;
    passage->client = *client;
    if (!known)
        table_insert(&passages->table, passage);
    list_remove(&passage->by_age);
    list_append(&passages->by_age, &passage->by_age);
    return true;
}

/* Takes the header off, if there is one. */
static enum drop identify(const struct fronts *fronts, const struct peer *sender, struct reader *r,
                          struct peer *client)
{
    struct addr source;
    struct addr destination;
    const struct passage *last;

    switch (proxy_header_read(r, &source, &destination)) {
    case PROXY_HEADER_CLIENT:
        *client = (struct peer){
            .addr = source,
            .local = { destination.ip, sender->local.port },
            .front_port = destination.port ? destination.port : sender->local.port,
        };
        return DROP_NONE;
    case PROXY_HEADER_OWN:
        *client = *sender;
        return DROP_NONE;
    case PROXY_HEADER_NONE:
        /* Under the proxy's own address, a client would escape its ban and gain the proxy's rights.
         */
        last = table_find(&fronts->by_sender.table, sender);
        if (!last)
            return DROP_NO_PROXY_HEADER;
        *client = last->client;
        return DROP_NONE;
    default:
        return DROP_BAD_PROXY_HEADER;
    }
}

static void refuse(struct shard *shard, const struct peer *sender, const uint8_t *data, size_t len,
                   enum drop why)
{
    static const char *const causes[DROP_REASONS] = {
        [DROP_BAD_PROXY_HEADER] = "its PROXY header is malformed",
        [DROP_NO_PROXY_HEADER] = "its sender is in proxy_protocol_from, but has named no client",
        [DROP_NO_MEMORY] = "out of memory",
    };

    observe_wire(shard, NULL, sender, UP, data, len);
    observe_rejected(shard, UP, sender, data, len, why);
    if (shard_may_warn(shard))
        log_warn("datagram from a proxy dropped", FIELD_ADDR("sender", &sender->addr),
                 FIELD_TEXT("reason", drop_name(why)), FIELD_TEXT("cause", causes[why]),
                 FIELD_TEXT("route", shard->spec->name));
}

struct session *fronts_receive(struct fronts *fronts, struct shard *shard,
                               const struct peer *sender, const uint8_t *data, size_t len,
                               struct marks marks)
{
    struct reader r = reader_of(data, len);
    struct peer client;
    bool has_moved = false;
    enum drop why = identify(fronts, sender, &r, &client);

    if (why == DROP_NONE &&
        !(remember(fronts, shard, &fronts->by_sender, sender, &client, &has_moved) &&
          remember(fronts, shard, &fronts->by_client, sender, &client, &has_moved)))
        why = DROP_NO_MEMORY;
    if (why != DROP_NONE) {
        refuse(shard, sender, data, len, why);
        return NULL;
    }
    len = reader_rest(&r, &data);
    engine_receive_up(shard, &client, data, len, marks);
    return has_moved ? table_find(&shard->sessions, &client) : NULL;
}

const struct peer *fronts_sender_of(const struct fronts *fronts, const struct shard *shard,
                                    const struct peer *client)
{
    const struct passage *last = table_find(&fronts->by_client.table, client);

    return last && cidr_list_contains(&shard->spec->proxy_protocol_from, &last->sender.addr.ip)
               ? &last->sender
               : NULL;
}
