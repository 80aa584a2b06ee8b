#include "store/nats/replica.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "store/nats/history.h"
#include "store/nats/sanctions.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    CONNECT_WITHIN_MS = 2000,
    LOAD_WITHIN_MS = 10000,
    SEND_WITHIN_MS = 500,
    /* So that loading a large bucket does not hold up the control thread. */
    NEWS_PER_POLL = 1024,
    /* Names leave this much of the outbox to sanctions and commands. */
    NAMES_OUTBOX_MAX = BUS_OUTBOX_MAX - 2 * IN_FLIGHT_MAX,
    WARNINGS_PER_PERIOD = 10,
};

#define WARNING_PERIOD_NS (60 * NS_PER_S)
#define NAME_REFRESH_NS (90 * NS_PER_S)
/* However far the clocks disagree, a name that is being refreshed must not run out. */
#define NAME_AGE_MAX_NS (NAME_TTL_NS - NAME_REFRESH_NS - 10 * NS_PER_S)
/* For the other instances to come back and announce their names, in case the server was wiped. */
#define NAME_DOUBT_NS (10 * NS_PER_S)

struct replica {
    struct bus *bus;
    const struct store_hooks *hooks;
    struct bus_sanctions shared;
    struct bus_history history;
    struct names *names;

    bool connected;
    bool loaded;
    bool ever_loaded;
    bool ever_lost;
    uint64_t refresh_ns;

    uint64_t skipped;
    uint64_t warning_period_ns;
    size_t warnings;
    struct error last_warning;
    struct error last_loss;
    bool warned_of_namesake;
};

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

static void skip(void *arg, const struct error *why)
{
    struct replica *replica = arg;

    replica->skipped++;
    warn(replica, "NATS entry skipped", why);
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
    if (!claim->held || claim->run == self->run || strcmp(claim->instance, self->instance) != 0)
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

static void take_connection(struct replica *replica, uint64_t now_ns)
{
    replica->connected = true;
    replica->refresh_ns = now_ns;
    names_doubt(replica->names, now_ns + NAME_DOUBT_NS);
    bus_sanctions_distrust(&replica->shared);
    /* After a long outage the instances have forgotten each other. */
    if (replica->ever_lost)
        replica_notify(replica, &(struct notice){ NOTICE_HERE });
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
    replica->connected = replica->loaded = replica->history.loaded = false;
}

static void take_item(struct replica *replica, struct bus_item *item, uint64_t now_ns)
{
    const struct store_hooks *hooks = replica->hooks;

    switch (item->kind) {
    case BUS_SANCTION_VERSION:
    case BUS_DELETED:
    case BUS_EXPIRED:
    case BUS_NO_SANCTION_VERSION:
    case BUS_EXTENT:
        bus_sanctions_take(&replica->shared, item);
        break;
    case BUS_HISTORY_BEGINS:
    case BUS_HISTORY_ENTRY:
    case BUS_HISTORY_LOADED:
        if (!bus_history_take(&replica->history, item))
            skip(replica, &(struct error){ "there is no memory for an entry of the history" });
        break;
    case BUS_CLAIM:
        take_claim(replica, item, now_ns);
        break;
    case BUS_NAMES_LOST:
        replica->refresh_ns = now_ns;
        break;
    case BUS_COMMAND:
        if (hooks->command)
            hooks->command(hooks->arg, &item->command);
        break;
    case BUS_NOTICE:
        if (hooks->notice)
            hooks->notice(hooks->arg, &item->notice);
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
    const struct store_hooks *hooks = replica->hooks;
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
        bus_sanctions_send(&replica->shared, now_ns);
    bus_history_send(&replica->history, now_ns);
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
           (replica->shared.unsent_count == 0 && replica->history.unsent_count == 0 &&
            queue_depth(replica->bus->outbox) < NAMES_OUTBOX_MAX / 2);
}

static void keep_input(struct player_input *input, struct saved *saved)
{
    saved_addr(saved, 1, &input->client);
    saved_addr(saved, 2, &input->server);
    SAVED_INT32(saved, 3, input->acked);
    SAVED_INT32(saved, 4, input->tick);
    SAVED_UP_TO(saved, 5, input->count, INPUT_VALUES_MAX);
    for (size_t i = 0; i < input->count; i++)
        SAVED_INT32(saved, 6, input->values[i]);
    saved_leave(saved);
}

static void keep_inputs(struct bus *bus, struct saved *saved)
{
    size_t left = saved->restoring ? SIZE_MAX : bus->holds_inputs ? queue_depth(bus->inputs) : 0;
    struct player_input input = { 0 };

    /* Saving turns the queue round once, and leaves it as it was. */
    for (; left > 0 && (saved->restoring || queue_pop(bus->inputs, &input)); left--) {
        if (saved_enter(saved, 10, true))
            keep_input(&input, saved);
        else if (saved->restoring)
            break;
        queue_push(bus->inputs, &input);
    }
}

static void keep_counts(struct replica *replica, struct saved *saved)
{
    struct bus *bus = replica->bus;
    uint64_t dropped = bus->inputs_unconfirmed + queue_refused(bus->inputs);
    uint64_t recorded = saved_unsigned(saved, 2, bus->inputs_recorded, UINT64_MAX);

    SAVED_UNSIGNED(saved, 3, dropped);
    SAVED_UNSIGNED(saved, 4, replica->skipped);
    if (saved->restoring) {
        bus->inputs_recorded += recorded;
        bus->inputs_unconfirmed += dropped;
    }
    keep_inputs(bus, saved);
}

void replica_save(struct replica *replica, struct saved *saved)
{
    saved_unsigned(saved, 1, replica->bus->self.run, UINT64_MAX);
    keep_counts(replica, saved);
}

void replica_hold(struct replica *replica, bool held)
{
    replica->bus->holds_inputs = held;
}

bool replica_is_settled(const struct replica *replica)
{
    return !replica->connected ||
           (queue_depth(replica->bus->outbox) == 0 && !replica->bus->sends_inputs);
}

struct replica *replica_new(const struct store_settings *settings, struct ledger *ledger,
                            struct journal *journal, struct names *names,
                            struct history_keeper *keeper, struct saved *saved, struct error *err)
{
    struct bus_identity self = { .run = random_u64() | 1 };
    struct replica *replica = calloc_or_error(sizeof *replica, err);

    if (!replica)
        return NULL;
    *replica = (struct replica){ .hooks = ledger->hooks, .names = names };
    if (saved)
        self.run = saved_unsigned(saved, 1, self.run, UINT64_MAX) | 1;
    text_copy(self.instance, sizeof self.instance, settings->instance);
    replica->bus =
        bus_start(settings->nats_url, &self, settings->record_inputs, keeper->history.keep_ms, err);
    if (!replica->bus) {
        free(replica);
        return NULL;
    }
    replica->shared = (struct bus_sanctions){ replica->bus, ledger, journal, skip, replica };
    bus_sanctions_start(&replica->shared);
    replica->history = (struct bus_history){ replica->bus, &keeper->history, keeper->journal };
    bus_history_start(&replica->history);
    names_share(names,
                &(struct name_sharing){
                    .run = self.run,
                    .unix_offset_ms = clock_unix_ms() - (int64_t)(clock_now_ns() / NS_PER_MS),
                    .wake = wake,
                    .arg = replica->bus,
                });
    if (saved)
        keep_counts(replica, saved);
    /* The tables are restored, and players are waiting. */
    if (settings->checkpoint)
        return replica;
    poll_until(replica, has_first_answer, CONNECT_WITHIN_MS);
    poll_until(replica, has_finished_loading, LOAD_WITHIN_MS);
    return replica;
}

void replica_stop(struct replica *replica)
{
    if (replica->bus->stopping)
        return;
    poll_until(replica, has_sent_all, SEND_WITHIN_MS);
    if (replica->shared.unsent_count > 0 && !replica->shared.journal)
        log_warn("stopping with changes to sanctions that NATS has not confirmed",
                 FIELD_COUNT("changes", replica->shared.unsent_count));
    if (replica->history.unsent_count > 0 && !replica->history.journal)
        log_warn("stopping with entries of the history that NATS has not confirmed",
                 FIELD_COUNT("entries", replica->history.unsent_count));
    bus_sanctions_stop(&replica->shared);
    bus_history_stop(&replica->history);
    bus_stop(replica->bus);
}

void replica_free(struct replica *replica)
{
    bus_release(replica->bus);
    free(replica);
}

int replica_fd(const struct replica *replica)
{
    return queue_fd(replica->bus->news);
}

void replica_read_state(struct replica *replica, struct store_state *out)
{
    out->uses_nats = true;
    out->connected = replica->loaded;
    out->unsent = replica->shared.unsent_count;
    out->inputs_recorded = replica->bus->inputs_recorded;
    out->inputs_dropped = replica->bus->inputs_unconfirmed + queue_refused(replica->bus->inputs);
    out->history_unsent = replica->history.unsent_count;
    out->entries_skipped = replica->skipped;
}

void replica_publish(struct replica *replica, const struct sanction *sanction)
{
    bus_sanctions_changed(&replica->shared, sanction);
    if (replica->loaded)
        bus_sanctions_send(&replica->shared, clock_now_ns());
}

void replica_publish_history(struct replica *replica, struct history_record *record)
{
    bus_history_added(&replica->history, record);
    bus_history_send(&replica->history, clock_now_ns());
}

bool replica_share(struct replica *replica, const struct command *command)
{
    return replica->connected && command_is_shared(command) &&
           queue_push(replica->bus->outbox,
                      &(struct bus_item){ .kind = BUS_COMMAND, .command = *command });
}

bool replica_notify(struct replica *replica, const struct notice *notice)
{
    return replica->connected &&
           queue_push(replica->bus->outbox,
                      &(struct bus_item){ .kind = BUS_NOTICE, .notice = *notice });
}

void replica_record_input(struct replica *replica, const struct player_input *input)
{
    queue_push(replica->bus->inputs, input);
}
