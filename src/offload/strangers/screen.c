#include "offload/strangers/screen.h"

#include "base/random.h"
#include "engine/call.h"
#include "offload/eligibility.h"
#include "offload/strangers/bans.h"
#include "offload/timing.h"

#include <stdatomic.h>
#include <string.h>

const enum drop screen_drops[SCREEN_REASONS] = {
    [SCREENED_BANNED] = DROP_BANNED,           [SCREENED_NOT_ALLOWED] = DROP_NOT_ALLOWED,
    [SCREENED_FILTERED] = DROP_FILTERED,       [SCREENED_MALFORMED] = DROP_MALFORMED,
    [SCREENED_UNSUPPORTED] = DROP_UNSUPPORTED, [SCREENED_BAD_TOKEN] = DROP_BAD_TOKEN,
    [SCREENED_QUERY_LIMIT] = DROP_QUERY_LIMIT, [SCREENED_RATE_CAP] = DROP_RATE_CAP,
    [SCREENED_ANSWERED] = DROP_ANSWERED,       [SCREENED_NO_MEMORY] = DROP_NO_MEMORY,
};

static struct screen_workers *workers_of(const struct shard *shard)
{
    return CONTAINER_OF(shard->engine->screen, struct screen_workers, hooks);
}

static void count_client(const struct session *session, bool has_come)
{
    const struct screen_workers *workers = workers_of(session->shard);
    const struct peer *peer = &session->view.peer;
    const uint32_t ports[] = { peer->addr.port, ANY_PORT };
    __u64 from[2];

    memcpy(from, &peer->addr.ip, sizeof from);
    for (size_t i = 0; i < ARRAY_LEN(ports); i++) {
        __u64 hash = filter_hash(workers->seed, from, ports[i], peer->local.port);

        for (unsigned probe = 0; probe < FILTER_PROBES; probe++) {
            __u64 cell = filter_cell(hash, probe);
            __u64 one = 1ULL << cell % FILTER_CELLS_PER_WORD * FILTER_CELL_BITS;

            atomic_fetch_add(&workers->filter[cell / FILTER_CELLS_PER_WORD], has_come ? one : -one);
        }
    }
}

static struct screen_counts read_counts(const volatile struct screen_state *state)
{
    struct screen_counts sum = { 0 };

    for (size_t stripe = 0; stripe < SCREEN_STRIPES; stripe++) {
        const volatile struct screen_counts *counts = &state->counts[stripe];

        for (size_t reason = 0; reason < SCREEN_REASONS; reason++)
            sum.dropped[reason] += counts->dropped[reason];
        sum.bytes += counts->bytes;
        sum.answer_bytes += counts->answer_bytes;
    }
    return sum;
}

static void collect(struct shard *shard)
{
    struct screen *screen = shard->screen;
    struct screen_counts now = read_counts(screen->state);
    struct traffic *up = &shard->traffic[UP];
    struct traffic *down = &shard->traffic[DOWN];
    uint64_t answers = now.dropped[SCREENED_ANSWERED] - screen->seen.dropped[SCREENED_ANSWERED];

    for (size_t reason = 0; reason < SCREEN_REASONS; reason++) {
        uint64_t new = now.dropped[reason] - screen->seen.dropped[reason];

        up->received += new;
        up->dropped[screen_drops[reason]] += new;
        up->screened += new;
        shard->strangers.count += new;
        screen->screened += new;
    }
    up->received_bytes += now.bytes - screen->seen.bytes;
    down->made += answers;
    down->forwarded += answers;
    down->offloaded += answers;
    down->forwarded_bytes += now.answer_bytes - screen->seen.answer_bytes;
    shard->view.kernel_handshakes += answers;
    screen->seen = now;
}

static const char *obstacle_of(const struct shard *shard)
{
    const struct protocol *protocol = shard->protocol;

    if (shard->spec->transport != TRANSPORT_SERVER)
        return "its datagrams name their own destination";
    if (shard->spec->proxy_protocol_from.count)
        return "proxy_protocol_from looks for a header on each datagram";
    if (!protocol->screen && (protocol->admit || protocol->intercept))
        return "its protocol judges strangers in user space only";
    if (offload_is_tapped(shard, 0) || shard->engine->settings.log_payload)
        return "something records, inspects or dumps each datagram";
    return NULL;
}

static void publish(struct shard *shard)
{
    volatile struct screen_state *state = shard->screen->state;
    const struct worker *worker = shard->worker;
    struct call call = call_for_shard(shard, NULL);
    struct screen_policy policy = { 0 };

    shard->view.screen_is_stale = false;
    if (!shard->screen->is_current || obstacle_of(shard)) {
        state->lease_ns = 0;
        return;
    }
    if (shard->protocol->screen)
        shard->protocol->screen(&call.ctx, &policy);
    for (size_t i = 0; i < SCREEN_WORDS; i++)
        state->policy.words[i] = policy.words[i];
    state->policy.game = policy.game;
    state->boot_ms = (__u64)worker->unix_ms - worker->now_ns / NS_PER_MS;
    atomic_thread_fence(memory_order_release);
    state->lease_ns = worker->now_ns + LEASE_NS;
}

static void spec_changed(struct shard *shard)
{
    shard->screen->is_current = false;
    publish(shard);
}

void screen_report(struct shard *shard, struct screen_report *report)
{
    struct strangers *strangers = &shard->strangers;

    report->screened = 0;
    if (shard->screen) {
        collect(shard);
        publish(shard);
        report->screened = shard->screen->screened;
        shard->screen->screened = 0;
    }
    report->screen = shard->screen;
    report->obstacle = obstacle_of(shard);
    report->judges_content = shard->protocol->screen != NULL;
    report->strangers = strangers->count;
    report->sample_count = MIN(strangers->sampled, STRANGER_SAMPLES);
    memcpy(report->samples, strangers->samples, report->sample_count * sizeof *report->samples);
    strangers->count = strangers->sampled = 0;
}

void screen_adopt(struct shard *shard, void *screen)
{
    shard->screen = screen;
    shard->screen->seen = read_counts(shard->screen->state);
}

void screen_start(struct shard *shard)
{
    struct screen *screen = shard->screen;
    volatile struct screen_state *state = screen->state;

    screen->is_current = true;
    state->seed = workers_of(shard)->seed;
    state->list = screen->list;
    state->ban_scope = ban_scope_of(shard->spec->name);
    state->tos = shard->spec->dscp.tos;
    state->dont_fragment = shard->spec->dont_fragment;
    publish(shard);
}

void screen_release(struct shard *shard)
{
    if (!shard->screen)
        return;
    shard->screen->state->lease_ns = 0;
    collect(shard);
    shard->screen->is_released = true;
    shard->screen = NULL;
}

void screen_workers_init(struct screen_workers *workers, const struct screen_maps *maps)
{
    *workers = (struct screen_workers){
        { count_client, collect, publish, spec_changed, screen_release }, maps->filter, random_u64()
    };
}
