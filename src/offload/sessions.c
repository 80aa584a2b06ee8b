#include "offload/sessions.h"

#include "base/log.h"
#include "engine/call.h"
#include "engine/probing.h"
#include "engine/resume.h"
#include "offload/eligibility.h"
#include "offload/timing.h"

#include <stdlib.h>
#include <string.h>

/* A path's MTU can shrink with no notice, so a flow of large packets is looked up again. */
#define MTU_TRUST_NS NS_PER_S
/* Netfilter forgets a flow after 30 s of silence, and then cannot say that it translates it. */
#define NAT_MEMORY_NS (20 * NS_PER_S)

struct tally {
    uint64_t packets;
    uint64_t bytes;
    uint64_t failed;
};

struct session_flows {
    struct list node; /* In the route's list of those released. */
    struct session *session;
    struct after_send publishing;
    uint16_t slot;
    bool installed;
    const struct route_spec *spec; /* That they were installed under; only ever compared. */
    struct fast_path published[DIRECTIONS];
    uint32_t routing_epoch; /* Of the last look-up; 0 asks for a new one. */
    uint64_t planned_ns;
    struct flow_key keys[DIRECTIONS];
    struct tally seen[DIRECTIONS];
};

static struct offload *offload_of(const struct shard *shard)
{
    return CONTAINER_OF(shard->engine->offload, struct offload, hooks);
}

static volatile struct flow_meter *meter_of(const struct shard *shard,
                                            const struct session_flows *flows, size_t direction)
{
    return &offload_of(shard)->meters[(size_t)flows->slot * DIRECTIONS + direction];
}

static struct tally read_meter(const volatile struct flow_meter *meter)
{
    return (struct tally){ meter->packets, meter->bytes, meter->failed };
}

/* Adds what is new to the route's counts, and returns it. */
static struct tally take_tally(struct shard *shard, struct session_flows *flows, size_t direction)
{
    struct traffic *traffic = &shard->traffic[direction];
    struct tally now = read_meter(meter_of(shard, flows, direction));
    struct tally *seen = &flows->seen[direction];
    struct tally new = { now.packets - seen->packets, now.bytes - seen->bytes,
                         now.failed - seen->failed };

    *seen = now;
    traffic->received += new.packets + new.failed;
    traffic->received_bytes += new.bytes;
    traffic->forwarded += new.packets;
    traffic->forwarded_bytes += new.bytes;
    traffic->offloaded += new.packets;
    traffic->dropped[DROP_NO_MEMORY] += new.failed;
    return new;
}

static uint64_t forwarded_ns(const struct session *session, enum direction direction)
{
    uint64_t active_ns = meter_of(session->shard, session->flows, direction)->active_ns;

    return active_ns ? MIN(active_ns + CLOCK_LAG_NS, session->shard->worker->now_ns) : 0;
}

static void collect(struct session *session)
{
    struct shard *shard = session->shard;
    uint64_t active_ns[DIRECTIONS] = { 0 };

    for (size_t d = 0; d < DIRECTIONS; d++) {
        struct tally new = take_tally(shard, session->flows, d);
        struct session_counts *counts = &session->counts[d];

        counts->received += new.packets + new.failed;
        counts->received_bytes += new.bytes;
        counts->forwarded += new.packets;
        counts->dropped += new.failed;
        if (new.packets)
            active_ns[d] = forwarded_ns(session, (enum direction)d);
        session->active_ns = MAX(session->active_ns, active_ns[d]);
    }
    if (active_ns[DOWN] && active_ns[DOWN] >= active_ns[UP] && session->state == SESSION_LIVE)
        probing_heard(session->backend);
    if (active_ns[DOWN])
        session->waiting_ns = 0;
    if (active_ns[UP] > active_ns[DOWN])
        session_await_answer(session, active_ns[UP]);
}

static void note_offloaded(struct session *session, bool offloaded)
{
    if (offloaded != session->offloaded)
        log_debug(offloaded ? "session offloaded" : "session back in user space",
                  FIELD_ADDR("client", &session->view.peer.addr),
                  FIELD_TEXT("route", session->shard->spec->name),
                  FIELD_COUNT("id", session->view.id));
    session->offloaded = offloaded;
}

static void withdraw(struct session *session, size_t direction)
{
    gate_close(&meter_of(session->shard, session->flows, direction)->gate);
    session->flows->published[direction] = (struct fast_path){ .classifier = FAST_NONE };
}

static void take_back(struct session *session)
{
    struct session_flows *flows = session->flows;

    flows->routing_epoch = 0;
    for (size_t d = 0; d < DIRECTIONS && flows->installed; d++) {
        withdraw(session, d);
        forwarder_remove(offload_of(session->shard)->forwarder, &flows->keys[d]);
    }
    flows->installed = false;
    list_remove(&flows->publishing.node);
    note_offloaded(session, false);
    collect(session);
}

static struct flow_ends ends_of(const struct addr *from, const struct addr *to)
{
    struct flow_ends ends = { .from_port = htons(from->port), .to_port = htons(to->port) };

    memcpy(ends.from, from->ip.bytes, sizeof ends.from);
    memcpy(ends.to, to->ip.bytes, sizeof ends.to);
    return ends;
}

/* Whether the installed flows still do what the relay would. */
static bool flows_hold(const struct session *session)
{
    const struct session_flows *flows = session->flows;
    struct flow_ends answers = ends_of(&session->server, &session->view.source);

    return offload_allows(session) && flows->spec == session->shard->spec &&
           !session->path_narrowed &&
           memcmp(&answers, &flows->keys[DOWN].ends, sizeof answers) == 0;
}

/* Returns whether the protocol lets anything go. */
static bool ask_protocol(struct session *session, struct fast_path paths[DIRECTIONS])
{
    struct call call = call_for_session(session);

    protocol_declare(session->shard->protocol, &call.ctx, paths);
    return paths[UP].classifier != FAST_NONE || paths[DOWN].classifier != FAST_NONE;
}

static bool is_published(const struct session *session, size_t direction,
                         const struct fast_path *path)
{
    const struct fast_path *published = &session->flows->published[direction];

    return path->classifier == published->classifier &&
           memcmp(path->words, published->words, sizeof path->words) == 0;
}

/* Only when all is sent, or the kernel's datagrams would overtake the one that they depend on. */
static void publish(struct after_send *publishing)
{
    struct session_flows *flows = CONTAINER_OF(publishing, struct session_flows, publishing);
    struct session *session = flows->session;
    struct fast_path paths[DIRECTIONS];
    bool any;

    /* What the kernel did from then on would be missing from the saved state. */
    if (session->shard->worker->parked)
        return;
    if (!flows_hold(session)) {
        take_back(session);
        return;
    }
    any = ask_protocol(session, paths);
    for (size_t d = 0; d < DIRECTIONS; d++) {
        if (!is_published(session, d, &paths[d]))
            gate_open(&meter_of(session->shard, flows, d)->gate, &paths[d]);
        flows->published[d] = paths[d];
    }
    note_offloaded(session, any);
}

static void needs_changed(struct session *session)
{
    if (!session->flows->installed)
        return;
    withdraw(session, UP);
    withdraw(session, DOWN);
    worker_after_send(session->shard->worker, &session->flows->publishing);
}

static void settle(struct session *session)
{
    struct fast_path paths[DIRECTIONS];

    if (!session->flows->installed)
        return;
    if (!flows_hold(session)) {
        take_back(session);
        return;
    }
    ask_protocol(session, paths);
    for (size_t d = 0; d < DIRECTIONS; d++) {
        if (is_published(session, d, &paths[d]))
            continue;
        withdraw(session, d);
        worker_after_send(session->shard->worker, &session->flows->publishing);
    }
}

static void renew(const struct session *session)
{
    for (size_t d = 0; d < DIRECTIONS; d++)
        meter_of(session->shard, session->flows, d)->lease_ns =
            session->shard->worker->now_ns + LEASE_NS;
}

static bool is_installed(const struct session *session)
{
    return session->flows && session->flows->installed;
}

static bool is_wanted(struct session *session)
{
    struct fast_path paths[DIRECTIONS];

    return session->shard->worker->now_ns <= session->active_ns + NAT_MEMORY_NS &&
           offload_allows(session) && ask_protocol(session, paths);
}

static bool needs_plan(struct session *session)
{
    const struct shard *shard = session->shard;
    const struct session_flows *flows = session->flows;

    if (!is_installed(session) && !is_wanted(session))
        return false;
    if (!flows)
        return offload_of(shard)->free_count > 0;
    return flows->routing_epoch != offload_of(shard)->routing_epoch ||
           MAX(meter_of(shard, flows, UP)->large_ns, meter_of(shard, flows, DOWN)->large_ns) >
               flows->planned_ns + MTU_TRUST_NS;
}

bool offload_tend(struct session *session, struct offload_plan *plan)
{
    session_collect(session);
    resume_settle(session);
    if (session->flows)
        settle(session);
    if (is_installed(session))
        renew(session);
    if (!needs_plan(session))
        return false;
    *plan = (struct offload_plan){ session->view.peer, session->view.id, session->view.source,
                                   session->server };
    return true;
}

/* What replacing these bytes adds to a ones' complement sum, in whatever byte order they are. */
static uint32_t checksum_change(const void *before, const void *after, size_t len)
{
    uint32_t sum = 0;

    for (size_t at = 0; at < len; at += sizeof(uint16_t)) {
        uint16_t old;
        uint16_t new;

        memcpy(&old, (const char *)before + at, sizeof old);
        memcpy(&new, (const char *)after + at, sizeof new);
        sum += (uint32_t)(uint16_t)~old + new;
    }
    return sum;
}

static bool install(struct session *session, const struct offload_plan *plan, size_t direction)
{
    struct forwarder *forwarder = offload_of(session->shard)->forwarder;
    const struct route_spec *spec = session->shard->spec;
    struct flow_key *installed = &session->flows->keys[direction];
    const struct peer *peer = &plan->peer;
    bool up = direction == UP;
    const struct offload_side *in = up ? &plan->client_side : &plan->server_side;
    const struct offload_side *out = up ? &plan->server_side : &plan->client_side;
    struct flow_key key = { up ? ends_of(&peer->addr, &peer->local)
                               : ends_of(&plan->server, &plan->source),
                            in->interface };
    struct flow_rewrite rewrite = {
        .ends = up ? ends_of(&plan->source, &plan->server) : ends_of(&peer->local, &peer->addr),
        .interface = in->local && out->local ? 0 : out->interface,
        .mtu = out->mtu,
        .meter = (uint32_t)((size_t)session->flows->slot * DIRECTIONS + direction),
        .tos_mask = spec->dscp.mask,
        .tos = spec->dscp.tos,
        .dont_fragment = spec->dont_fragment,
    };

    rewrite.address_change =
        checksum_change(&key.ends, &rewrite.ends, offsetof(struct flow_ends, from_port));
    rewrite.port_change = checksum_change(
        (const char *)&key.ends + offsetof(struct flow_ends, from_port),
        (const char *)&rewrite.ends + offsetof(struct flow_ends, from_port), 2 * sizeof(uint16_t));
    if (session->flows->installed && installed->interface != key.interface)
        forwarder_remove(forwarder, installed);
    *installed = key;
    return forwarder_put(forwarder, &key, &rewrite);
}

static bool take_slot(struct session *session)
{
    struct offload *offload = offload_of(session->shard);

    if (offload->free_count == 0 || !(session->flows = calloc(1, sizeof *session->flows)))
        return false;
    session->flows->slot = offload->free_slots[--offload->free_count];
    session->flows->session = session;
    session->flows->publishing.run = publish;
    for (size_t d = 0; d < DIRECTIONS; d++) {
        volatile struct flow_meter *meter = meter_of(session->shard, session->flows, d);

        session->flows->seen[d] = read_meter(meter);
        meter->active_ns = 0;
    }
    return true;
}

void offload_apply(struct session *session, const struct offload_plan *plan)
{
    struct shard *shard = session->shard;
    bool installed;

    if (!offload_allows(session) || !addr_equal(&plan->source, &session->view.source) ||
        (!session->flows && !take_slot(session)))
        return;
    installed = plan->possible && install(session, plan, UP) && install(session, plan, DOWN);
    /* Even half of them has to be removed. */
    session->flows->installed |= plan->possible;
    session->flows->spec = shard->spec;
    session->path_narrowed = false;
    if (installed) {
        renew(session);
        worker_after_send(shard->worker, &session->flows->publishing);
    } else {
        take_back(session);
    }
    session->flows->routing_epoch = offload_of(shard)->routing_epoch;
    session->flows->planned_ns = shard->worker->now_ns;
}

static void release(struct session *session)
{
    take_back(session);
    list_append(&session->shard->released_flows, &session->flows->node);
    session->flows = NULL;
}

static void sweep(struct shard *shard)
{
    struct offload *offload = offload_of(shard);

    LIST_EACH_OF (struct session_flows, flows, &shard->released_flows, node) {
        take_tally(shard, flows, UP);
        take_tally(shard, flows, DOWN);
        offload->free_slots[offload->free_count++] = flows->slot;
        list_remove(&flows->node);
        free(flows);
    }
}

void offload_init(struct offload *offload, struct forwarder *forwarder)
{
    offload->hooks =
        (struct offload_hooks){ collect, forwarded_ns, needs_changed, settle, release, sweep };
    offload->forwarder = forwarder;
    offload->meters = forwarder_meters(forwarder);
    offload->routing_epoch = 1;
    for (size_t slot = OFFLOAD_SESSIONS_MAX; slot-- > 0;)
        offload->free_slots[offload->free_count++] = (uint16_t)slot;
}
