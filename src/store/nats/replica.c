/*
 * A ruling counts as sent only once it comes back through the watch, and is written only over the
 * revision last seen. So a write that is late, lost or repeated can never undo a newer one.
 */
#include "store/replica.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "store/nats/bus.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    CONNECT_WITHIN_MS = 2000,
    LOAD_WITHIN_MS = 10000,
    SEND_WITHIN_MS = 500,
    /* So that loading a large bucket does not hold up the control thread. */
    NEWS_PER_POLL = 1024,
    IN_FLIGHT_MAX = 1024,
    /* Names leave this much of the outbox to sanctions and commands. */
    NAMES_OUTBOX_MAX = BUS_OUTBOX_MAX - 2 * IN_FLIGHT_MAX,
    WARNINGS_PER_PERIOD = 10,
};

#define RESEND_AFTER_NS (5 * NS_PER_S)
#define WARNING_PERIOD_NS (60 * NS_PER_S)
#define NAME_REFRESH_NS (90 * NS_PER_S)
/* However far the clocks disagree, a name that is being refreshed must not run out. */
#define NAME_AGE_MAX_NS (NAME_TTL_NS - NAME_REFRESH_NS - 10 * NS_PER_S)
/* For the other instances to come back and announce their names, in case the server was wiped. */
#define NAME_DOUBT_NS (10 * NS_PER_S)

struct replica {
    struct bus *bus;
    struct ledger *ledger;
    struct journal *journal;
    struct names *names;

    bool connected;
    bool loaded;
    bool ever_loaded;
    bool ever_lost;
    struct list waiting;   /* Records that the bus lacks. */
    struct list in_flight; /* Those that have been sent, oldest first. */
    size_t unsent_count;   /* Of both. */
    size_t in_flight_count;
    uint64_t refresh_ns;

    uint64_t skipped;
    uint64_t warning_period_ns;
    size_t warnings;
    struct error last_warning;
    struct error last_loss;
    bool warned_of_namesake;
};

static struct record *record_of(struct list *node)
{
    return CONTAINER_OF(node, struct record, unsent);
}

static void mark_sent(struct replica *replica, struct record *record)
{
    replica->unsent_count -= list_linked(&record->unsent);
    replica->in_flight_count -= record->sent_ns != 0;
    record->sent_ns = 0;
    list_remove(&record->unsent);
}

static void mark_unsent(struct replica *replica, struct record *record)
{
    mark_sent(replica, record);
    list_append(&replica->waiting, &record->unsent);
    replica->unsent_count++;
}

/* If the queue is full, the key stays until some instance next loads the bucket. */
static void forget_record(void *arg, struct record *record)
{
    struct replica *replica = arg;

    mark_sent(replica, record);
    if (replica->connected && record->revision)
        queue_push(replica->bus->purges,
                   &(struct bus_item){ .kind = BUS_PURGE,
                                       .revision = record->revision,
                                       .ruling = ledger_ruling(replica->ledger, record) });
}

static void send_rulings(struct replica *replica, uint64_t now_ns)
{
    LIST_EACH (node, &replica->in_flight) {
        if (now_ns < record_of(node)->sent_ns + RESEND_AFTER_NS)
            break;
        mark_unsent(replica, record_of(node));
    }
    LIST_EACH (node, &replica->waiting) {
        struct record *record = record_of(node);

        if (replica->in_flight_count >= IN_FLIGHT_MAX ||
            !queue_push(replica->bus->outbox,
                        &(struct bus_item){ .kind = BUS_RULING,
                                            .revision = record->revision,
                                            .ruling = ledger_ruling(replica->ledger, record) }))
            break;
        list_remove(node);
        list_append(&replica->in_flight, node);
        record->sent_ns = now_ns;
        replica->in_flight_count++;
    }
}

/* Without a connection the changes are dropped: every name is announced on the next one. */
static void send_names(struct replica *replica)
{
    struct queue *outbox = replica->bus->outbox;
    struct bus_item item = { .kind = BUS_CLAIM };

    while ((!replica->connected || queue_depth(outbox) < NAMES_OUTBOX_MAX) &&
           names_take_change(replica->names, &item.claim))
        if (replica->connected)
            queue_push(outbox, &item);
}

static void warn(struct replica *replica, const char *message, const struct error *why)
{
    uint64_t now_ns = clock_now_ns();

    if (now_ns >= replica->warning_period_ns) {
        replica->warning_period_ns = now_ns + WARNING_PERIOD_NS;
        replica->warnings = 0;
        replica->last_warning.text[0] = 0;
    }
    if (strcmp(why->text, replica->last_warning.text) == 0)
        return;
    replica->last_warning = *why;
    replica->warnings++;
    log_at(replica->warnings <= WARNINGS_PER_PERIOD ? LOG_WARN : LOG_DEBUG, message,
           FIELD_TEXT("error", why->text));
}

static void skip(struct replica *replica, const struct error *why)
{
    replica->skipped++;
    warn(replica, "NATS entry skipped", why);
}

static bool adopt(struct replica *replica, struct ruling *ruling)
{
    struct error why;

    if (!ledger_reserve(replica->ledger, ruling, &why)) {
        skip(replica, &why);
        return false;
    }
    journal_note(replica->journal, ruling);
    ledger_apply(replica->ledger, ruling, clock_unix_ms());
    return true;
}

static void take_ruling(struct replica *replica, struct bus_item *item)
{
    struct record *record = ledger_find(replica->ledger, &item->ruling.sanction);
    struct ruling theirs = item->ruling;
    struct ruling ours = record ? ledger_ruling(replica->ledger, record) : theirs;
    int order = record ? ruling_order(&theirs, &ours) : 1;

    if (!record && theirs.keep_until_ms <= clock_unix_ms()) {
        item->kind = BUS_PURGE;
        queue_push(replica->bus->purges, item);
        return;
    }
    if (order > 0 && !adopt(replica, &item->ruling))
        return;
    record = ledger_find(replica->ledger, &theirs.sanction);
    if (ledger_keep_longer(replica->ledger, record, theirs.keep_until_ms)) {
        ours = ledger_ruling(replica->ledger, record);
        journal_note(replica->journal, &ours);
    }
    record->revision = item->revision;
    if (order < 0 || theirs.keep_until_ms < record->keep_until_ms)
        mark_unsent(replica, record);
    else
        mark_sent(replica, record);
}

/* Answering every such entry would start a fight with a newer release, whose entries these may be.
 */
static void take_no_ruling(struct replica *replica, const struct bus_item *item)
{
    struct record *record = ledger_find(replica->ledger, &item->ruling.sanction);

    if (!record || record->revision == item->revision)
        return;
    record->revision = item->revision;
    if (record->sent_ns)
        mark_unsent(replica, record);
}

/* Deleting a key by hand lifts the sanction, unless that was made afterwards. */
static void take_deletion(struct replica *replica, const struct bus_item *item)
{
    struct record *record = ledger_find(replica->ledger, &item->ruling.sanction);

    if (!record || record->revision >= item->revision)
        return;
    if (record->in_force && (!list_linked(&record->unsent) || record->changed_ms < item->time_ms)) {
        struct ruling ours = ledger_ruling(replica->ledger, record);
        struct ruling lift = ledger_rule(replica->ledger, &ours.sanction, true, item->time_ms);

        adopt(replica, &lift);
        mark_unsent(replica, record);
    }
    take_no_ruling(replica, item);
}

static void take_claim(struct replica *replica, struct bus_item *item, uint64_t now_ns)
{
    const struct bus_identity *self = &replica->bus->self;
    struct name_claim *claim = &item->claim;
    int64_t age_ms = MAX(clock_unix_ms() - item->time_ms, 0);
    uint64_t age_ns = MIN((uint64_t)age_ms, NAME_AGE_MAX_NS / NS_PER_MS) * NS_PER_MS;
    struct error why;

    if (!names_learn(replica->names, claim, now_ns + NAME_TTL_NS - age_ns, now_ns)) {
        error_set(&why, "there is no room for more than %d of other instances' names", NAMES_MAX);
        skip(replica, &why);
    }
    if (!claim->held || claim->run == self->run || strcmp(item->instance, self->instance) != 0)
        return;
    if (!replica->ever_loaded) {
        /* Left by a run that crashed. If that one is alive after all, it writes the name again. */
        claim->held = false;
        names_learn(replica->names, claim, 0, now_ns);
        queue_push(replica->bus->outbox, item);
    } else if (!replica->warned_of_namesake) {
        replica->warned_of_namesake = true;
        log_warn("another instance has the same name; give each its own --instance",
                 FIELD_TEXT("instance", self->instance));
    }
}

/* The server may have been wiped, so nothing counts as sent until it has been seen there. */
static void distrust_bus(struct replica *replica)
{
    for (struct record *record = NULL; (record = table_next(&replica->ledger->records, record));) {
        record->revision = 0;
        mark_unsent(replica, record);
    }
}

static void take_connection(struct replica *replica, uint64_t now_ns)
{
    replica->connected = true;
    replica->refresh_ns = now_ns;
    names_doubt(replica->names, now_ns + NAME_DOUBT_NS);
    distrust_bus(replica);
}

static void take_loss(struct replica *replica, const struct error *why)
{
    if (replica->loaded || !replica->ever_lost)
        log_warn("NATS is unreachable; going on alone and trying again",
                 FIELD_TEXT("url", replica->bus->target.shown), FIELD_TEXT("error", why->text));
    else if (strcmp(why->text, replica->last_loss.text) != 0)
        warn(replica, "NATS is still unreachable", why);
    replica->last_loss = *why;
    replica->ever_lost = true;
    replica->connected = replica->loaded = false;
}

static void take_item(struct replica *replica, struct bus_item *item, uint64_t now_ns)
{
    const struct store_hooks *hooks = replica->ledger->hooks;

    switch (item->kind) {
    case BUS_RULING:
        take_ruling(replica, item);
        break;
    case BUS_DELETED:
        take_deletion(replica, item);
        break;
    case BUS_NO_RULING:
        take_no_ruling(replica, item);
        break;
    case BUS_CLAIM:
        take_claim(replica, item, now_ns);
        break;
    case BUS_COMMAND:
        if (hooks->command)
            hooks->command(hooks->arg, &item->command);
        break;
    case BUS_CONNECTED:
        take_connection(replica, now_ns);
        break;
    case BUS_LOADED:
        replica->loaded = replica->ever_loaded = true;
        log_info("connected to NATS", FIELD_TEXT("url", replica->bus->target.shown),
                 FIELD_TEXT("instance", replica->bus->self.instance));
        break;
    case BUS_LOST:
        take_loss(replica, &item->error);
        break;
    case BUS_TROUBLE:
        warn(replica, "NATS refused a request", &item->error);
        break;
    case BUS_SKIPPED:
        skip(replica, &item->error);
        break;
    case BUS_WAKE:
    case BUS_PURGE:
        break;
    }
}

void replica_poll(struct replica *replica)
{
    const struct store_hooks *hooks = replica->ledger->hooks;
    uint64_t now_ns = clock_now_ns();
    struct bus_item item;

    for (size_t i = 0; i < NEWS_PER_POLL && queue_pop(replica->bus->news, &item); i++)
        take_item(replica, &item, now_ns);
    for (uint64_t session_id; names_take_lost(replica->names, &session_id);)
        if (hooks->name_lost)
            hooks->name_lost(hooks->arg, session_id);
    names_expire(replica->names, now_ns);
    if (replica->connected && now_ns >= replica->refresh_ns) {
        replica->refresh_ns = now_ns + NAME_REFRESH_NS;
        names_announce(replica->names);
    }
    if (replica->loaded)
        send_rulings(replica, now_ns);
    send_names(replica);
}

static void wake(void *bus)
{
    queue_push(((struct bus *)bus)->news, &(struct bus_item){ .kind = BUS_WAKE });
}

static void poll_until(struct replica *replica, bool (*done)(const struct replica *), int within_ms)
{
    uint64_t until_ns = clock_now_ns() + (uint64_t)within_ms * NS_PER_MS;

    replica_poll(replica);
    for (uint64_t now_ns; !done(replica) && (now_ns = clock_now_ns()) < until_ns;) {
        poll(&(struct pollfd){ .fd = replica_fd(replica), .events = POLLIN }, 1,
             (int)((until_ns - now_ns) / NS_PER_MS) + 1);
        replica_poll(replica);
    }
}

static bool has_first_answer(const struct replica *replica)
{
    return replica->connected || replica->ever_lost;
}

static bool has_finished_loading(const struct replica *replica)
{
    return replica->loaded || !replica->connected;
}

static bool has_sent_all(const struct replica *replica)
{
    return !replica->connected ||
           (replica->unsent_count == 0 && queue_depth(replica->bus->outbox) < NAMES_OUTBOX_MAX / 2);
}

struct replica *replica_new(const struct store_settings *settings, struct ledger *ledger,
                            struct journal *journal, struct names *names, struct error *err)
{
    struct bus_identity self = { .run = random_u64() | 1 };
    struct replica *replica = malloc(sizeof *replica);

    if (!replica) {
        error_no_memory(err);
        return NULL;
    }
    *replica = (struct replica){ .ledger = ledger, .journal = journal, .names = names };
    list_init(&replica->waiting);
    list_init(&replica->in_flight);
    text_copy(self.instance, sizeof self.instance, settings->instance);
    replica->bus = bus_start(settings->nats_url, &self, settings->record_inputs, err);
    if (!replica->bus) {
        free(replica);
        return NULL;
    }
    ledger->forget = forget_record;
    ledger->forget_arg = replica;
    names_share(names,
                &(struct name_sharing){
                    .run = self.run,
                    .unix_offset_ms = clock_unix_ms() - (int64_t)(clock_now_ns() / NS_PER_MS),
                    .wake = wake,
                    .arg = replica->bus,
                });
    poll_until(replica, has_first_answer, CONNECT_WITHIN_MS);
    poll_until(replica, has_finished_loading, LOAD_WITHIN_MS);
    return replica;
}

void replica_free(struct replica *replica)
{
    poll_until(replica, has_sent_all, SEND_WITHIN_MS);
    if (replica->unsent_count > 0 && !replica->journal)
        log_warn("stopping with changes to sanctions that NATS has not confirmed",
                 FIELD_COUNT("changes", replica->unsent_count));
    bus_stop(replica->bus);
    replica->ledger->forget = NULL;
    free(replica);
}

int replica_fd(const struct replica *replica)
{
    return queue_fd(replica->bus->news);
}

void replica_read_state(struct replica *replica, struct store_state *out)
{
    struct recorder *recorder = &replica->bus->recorder;

    out->uses_nats = true;
    out->connected = replica->loaded;
    out->unsent = replica->unsent_count;
    out->inputs_recorded = recorder->recorded;
    out->inputs_dropped = recorder->unconfirmed + queue_refused(recorder->inputs);
    out->entries_skipped = replica->skipped;
}

void replica_publish(struct replica *replica, const struct sanction *sanction)
{
    mark_unsent(replica, ledger_find(replica->ledger, sanction));
    if (replica->loaded)
        send_rulings(replica, clock_now_ns());
}

bool replica_share(struct replica *replica, const struct command *command)
{
    return replica->connected && bus_carries_command(command) &&
           queue_push(replica->bus->outbox,
                      &(struct bus_item){ .kind = BUS_COMMAND, .command = *command });
}

void replica_record_input(struct replica *replica, const struct player_input *input)
{
    queue_push(replica->bus->recorder.inputs, input);
}
