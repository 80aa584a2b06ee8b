#include "engine/probing.h"

#include "base/random.h"
#include "engine/call.h"

static void cancel(struct shard *shard)
{
    shard->backend.probe.format = NULL;
    worker_set_timer(shard->worker, &shard->backend.probe_timer, NEVER);
}

static void conclude(struct call *call, enum probe_result result)
{
    struct shard *shard = call->shard;
    enum health health = result == PROBE_SILENT ? HEALTH_DOWN : HEALTH_UP;
    bool news = health != shard->backend.health;

    cancel(shard);
    shard->backend.health = health;
    observe_event(shard, NULL, health == HEALTH_UP ? EVENT_SERVER_UP : EVENT_SERVER_DOWN, "", 0);
    if (shard->protocol->probed)
        shard->protocol->probed(&call->ctx, result, news);
}

static void step(struct timer *timer)
{
    struct shard *shard = CONTAINER_OF(timer, struct shard, backend.probe_timer);
    struct probe *probe = &shard->backend.probe;
    struct call call = call_for_shard(shard, NULL);
    uint8_t question[PROBE_QUESTION_MAX];
    struct writer w = writer_of(question, sizeof question);
    enum probe_result result;

    if (shard->stop_by_ns)
        return;
    result = shard->protocol->probe_step ? shard->protocol->probe_step(&call.ctx, probe)
                                         : probe_step(probe, &w);
    if (w.len)
        protocol_ask_server(&call.ctx, question, w.len);
    if (result == PROBE_PENDING)
        worker_set_timer(shard->worker, timer, call.ctx.now_ns + probe->wait_ns);
    else
        conclude(&call, result);
    call_finish(&call);
}

bool probing_init(struct shard *shard)
{
    return worker_add_timer(shard->worker, &shard->backend.probe_timer, step);
}

void probing_start(struct shard *shard)
{
    /* One that is under way answers for both. */
    if (shard->backend.probe.format)
        return;
    shard->backend.probe =
        (struct probe){ .format = shard->protocol->probe, .token = (uint32_t)random_u64() };
    step(&shard->backend.probe_timer);
}

void probing_receive(struct shard *shard, const uint8_t *data, size_t len)
{
    const struct protocol *protocol = shard->protocol;
    const struct backend *backend = &shard->backend;
    struct call call = call_for_shard(shard, NULL);
    bool answers = (protocol->answer && protocol->answer(&call.ctx, data, len)) ||
                   (!protocol->probe_step && probe_is_answer(&backend->probe, data, len));

    if (answers && backend->probe.format)
        conclude(&call, PROBE_ANSWERED);
    else if (answers && protocol->keeps_probing && backend->health != HEALTH_UP)
        conclude(&call, PROBE_OVERHEARD);
    call_finish(&call);
}

void probing_observe_health(struct shard *shard, enum health health)
{
    if (!shard->protocol->keeps_probing)
        shard->backend.health = health;
}

void probing_forget_server(struct shard *shard)
{
    shard->backend.health = HEALTH_UNKNOWN;
    /* Such a protocol starts afresh by itself. Another's probe goes on, as a move waits for it. */
    if (shard->protocol->keeps_probing)
        cancel(shard);
}
