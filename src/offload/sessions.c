#include "offload/sessions.h"

#include "base/log.h"
#include "engine/links.h"
#include "engine/probing.h"

#include <stdlib.h>
#include <string.h>

/* How long the kernel goes on without a word from user space. */
#define LEASE_NS (3 * NS_PER_S)
/* The kernel program reads a clock that lags by up to a timer tick. */
#define CLOCK_LAG_NS (10 * NS_PER_MS)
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
    uint16_t slot;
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
            active_ns[d] = MIN(meter_of(shard, session->flows, d)->active_ns + CLOCK_LAG_NS,
                               shard->worker->now_ns);
        session->active_ns = MAX(session->active_ns, active_ns[d]);
    }
    if (active_ns[DOWN] && active_ns[DOWN] >= active_ns[UP] && session->state == SESSION_LIVE)
        probing_heard(session->backend);
    if (active_ns[DOWN])
        session->waiting_ns = 0;
    if (active_ns[UP] > active_ns[DOWN])
        session_await_answer(session, active_ns[UP]);
}

static void note_change(const struct session *session, const char *message)
{
    log_debug(message, FIELD_ADDR("client", &session->view.peer.addr),
              FIELD_TEXT("route", session->shard->spec->name), FIELD_COUNT("id", session->view.id));
}

static void remove_flows(struct session *session)
{
    for (size_t d = 0; d < DIRECTIONS; d++) {
        meter_of(session->shard, session->flows, d)->lease_ns = 0;
        forwarder_remove(offload_of(session->shard)->forwarder, &session->flows->keys[d]);
    }
    session->offloaded = false;
}

static void take_back(struct session *session)
{
    session->flows->routing_epoch = 0;
    if (session->offloaded) {
        remove_flows(session);
        note_change(session, "session back in user space");
    }
    collect(session);
}

const char *offload_obstacle(const struct shard *shard)
{
    const struct route_spec *spec = shard->spec;

    if (spec->transport != TRANSPORT_SERVER)
        return "its datagrams name their own destination";
    if (shard->protocol->datagram)
        return "its protocol reads the traffic (--protocol raw does not)";
    if (spec->proxy_protocol)
        return "proxy_protocol adds a header to datagrams";
    if (spec->proxy_protocol_from.count)
        return "proxy_protocol_from looks for a header on each datagram";
    if (spec->max_packet_rate)
        return "max_packet_rate counts each datagram";
    return shard->engine->settings.log_payload ? "--log-payload shows each datagram" : NULL;
}

static bool is_tapped(const struct session *session)
{
    const struct worker *worker = session->shard->worker;

    for (size_t i = 0; i < worker->tap_count; i++)
        if (tap_covers(worker->taps[i], session->shard->route_id, session->view.id))
            return true;
    return false;
}

static bool is_eligible(const struct session *session)
{
    const struct peer *peer = &session->view.peer;
    bool has_link = links_of(session, UP) || links_of(session, DOWN) || links_name(session);

    return session->state == SESSION_LIVE && session->counts[DOWN].forwarded > 0 && !has_link &&
           !peer->interface && !session->server.zone &&
           ip_is_v4(&peer->addr.ip) == ip_is_v4(&session->server.ip) &&
           !ip_is_any(&session->server.ip) && !offload_obstacle(session->shard) &&
           !is_tapped(session);
}

static void renew(const struct session *session)
{
    for (size_t d = 0; d < DIRECTIONS; d++)
        meter_of(session->shard, session->flows, d)->lease_ns =
            session->shard->worker->now_ns + LEASE_NS;
}

static bool needs_plan(const struct session *session)
{
    const struct shard *shard = session->shard;
    const struct session_flows *flows = session->flows;

    if (!session->offloaded && shard->worker->now_ns > session->active_ns + NAT_MEMORY_NS)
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
    if (!is_eligible(session)) {
        session_take_back(session);
        return false;
    }
    if (session->offloaded)
        renew(session);
    if (!needs_plan(session))
        return false;
    *plan = (struct offload_plan){ session->view.peer, session->view.id, session->view.source,
                                   session->server };
    return true;
}

static struct flow_ends ends_of(const struct addr *from, const struct addr *to)
{
    struct flow_ends ends = { .from_port = htons(from->port), .to_port = htons(to->port) };

    memcpy(ends.from, from->ip.bytes, sizeof ends.from);
    memcpy(ends.to, to->ip.bytes, sizeof ends.to);
    return ends;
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
    if (session->offloaded && installed->interface != key.interface)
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
    for (size_t d = 0; d < DIRECTIONS; d++)
        session->flows->seen[d] = read_meter(meter_of(session->shard, session->flows, d));
    return true;
}

void offload_apply(struct session *session, const struct offload_plan *plan)
{
    struct shard *shard = session->shard;

    if (!is_eligible(session) || !addr_equal(&plan->source, &session->view.source) ||
        (!session->flows && !take_slot(session)))
        return;
    if (plan->possible && install(session, plan, UP) && install(session, plan, DOWN)) {
        /* The lease comes first, since the kernel forwards nothing without one. */
        renew(session);
        if (!session->offloaded)
            note_change(session, "session offloaded");
        session->offloaded = true;
    } else {
        take_back(session);
        remove_flows(session);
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
    offload->hooks = (struct offload_hooks){ collect, take_back, release, sweep };
    offload->forwarder = forwarder;
    offload->meters = forwarder_meters(forwarder);
    offload->routing_epoch = 1;
    for (size_t slot = OFFLOAD_SESSIONS_MAX; slot-- > 0;)
        offload->free_slots[offload->free_count++] = (uint16_t)slot;
}
