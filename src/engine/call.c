#include "engine/call.h"

#include "engine/probing.h"
#include "engine/resume.h"

struct call call_for_shard(struct shard *shard, const struct peer *peer)
{
    return (struct call){ .ctx = { .route = &shard->view,
                                   .peer = peer,
                                   .now_ns = shard->worker->now_ns,
                                   .unix_ms = shard->worker->unix_ms },
                          .shard = shard };
}

struct call call_for_session(struct session *session)
{
    struct call call = call_for_shard(session->shard, &session->view.peer);

    /* A full outbox would send this call's datagrams before the record has followed them. */
    if (session->resume_slot)
        outbox_keep_room(&session->shard->worker->outbox);
    call.session = session;
    call.ctx.session = &session->view;
    return call;
}

void call_finish(struct call *call)
{
    struct shard *shard = call->shard;

    if (shard->view.deadline_ns != shard->timer_ns) {
        shard->timer_ns = shard->view.deadline_ns;
        worker_set_timer(shard->worker, &shard->timer, shard->timer_ns);
    }
    if (shard->view.wants_watch != shard->watching)
        probing_follow_protocol(shard);
    if (shard->view.screen_is_stale && shard->screen)
        shard->engine->screen->publish(shard);
    if (call->session && call->end_reason)
        session_end(call->session, END_BY_PROTOCOL, call->end_reason);
    if (call->session && call->session->resume_slot && call->session->view.resume_state_changed)
        resume_update(call->session);
}

void call_route(struct shard *shard, void (*function)(struct protocol_context *ctx))
{
    struct call call = call_for_shard(shard, NULL);

    if (function)
        function(&call.ctx);
    call_finish(&call);
}

static bool is_called_off(const struct session *session, const struct order *order)
{
    return order->evacuates && session->backend && session->backend->health != HEALTH_DOWN;
}

bool call_order(struct session *session, const struct order *order)
{
    const struct protocol *protocol = session->shard->protocol;
    struct call call = call_for_session(session);
    bool obeyed =
        protocol->obey && !is_called_off(session, order) && protocol->obey(&call.ctx, order);
    bool ends = order->kind == ORDER_KICK || order->kind == ORDER_BAN || order->kind == ORDER_STOP;

    if (ends)
        session_end(session,
                    order->kind == ORDER_KICK  ? END_KICKED
                    : order->kind == ORDER_BAN ? END_BANNED
                                               : END_STOPPED,
                    NULL);
    call_finish(&call);
    return obeyed || ends;
}

enum level call_level(const struct session *session)
{
    struct session_info info = { 0 };

    if (session->shard->protocol->describe)
        session->shard->protocol->describe(&session->view, &info);
    return info.level;
}

static void count_made(struct traffic *traffic, enum drop why)
{
    traffic->made++;
    if (why != DROP_NONE)
        traffic->dropped[why]++;
}

void call_send_public(struct shard *shard, const struct peer *to, const uint8_t *data, size_t len)
{
    struct tx_datagram datagram = { .data = data, .len = len, .traffic = &shard->traffic[DOWN] };
    struct peer peer = *to;

    if (peer.local.port == 0)
        peer.local = shard->view.listen;
    count_made(datagram.traffic, shard->transport->send_public
                                     ? shard->transport->send_public(shard, &peer, &datagram)
                                     : DROP_NO_SOCKET);
    observe_wire(shard, NULL, &peer, DOWN, data, len);
    observe_fate(shard, NULL, &peer, &(struct tap_datagram){ DOWN, data, len, { .made = true } });
}

void call_ask_server(struct backend *backend, const uint8_t *data, size_t len)
{
    struct shard *shard = backend->shard;
    struct tx_datagram datagram = { .data = data, .len = len, .traffic = &shard->traffic[UP] };

    count_made(datagram.traffic, shard->transport->ask_server
                                     ? shard->transport->ask_server(backend, &datagram)
                                     : DROP_NO_SOCKET);
}
