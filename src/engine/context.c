/* The engine's side of games/context.h: all that it declares, and nothing else. */
#include "games/context.h"

#include "base/random.h"
#include "engine/call.h"
#include "engine/output.h"
#include "engine/tallies.h"
#include "model/post.h"

#include <stdlib.h>
#include <string.h>

enum { LOG_FIELDS_MAX = 16 };

static struct call *call_of(struct protocol_context *ctx)
{
    return CONTAINER_OF(ctx, struct call, ctx);
}

static struct tap_datagram make(struct session *session, enum direction direction,
                                const uint8_t *data, size_t len)
{
    session_needs_changed(session);
    session->shard->traffic[direction].made++;
    if (tallies_traffic(session, direction))
        tallies_traffic(session, direction)->made++;
    return (struct tap_datagram){ direction, data, len, { .made = true } };
}

void protocol_send(struct protocol_context *ctx, enum direction direction, const uint8_t *data,
                   size_t len)
{
    struct session *session = call_of(ctx)->session;
    struct tap_datagram seen = make(session, direction, data, len);

    output_pass(session, &seen, data, len);
}

void protocol_release(struct protocol_context *ctx, enum direction direction, const uint8_t *data,
                      size_t len,
                      enum drop (*judge)(struct protocol_context *ctx, enum direction direction,
                                         const uint8_t *data, size_t len))
{
    struct call *call = call_of(ctx);
    struct tap_datagram *in_hand = call->judged;
    struct tap_datagram seen = make(call->session, direction, data, len);
    enum drop verdict;

    call->judged = &seen;
    verdict = judge(ctx, direction, data, len);
    if (call->judged && verdict == DROP_NONE)
        output_pass(call->session, &seen, data, len);
    else if (call->judged)
        output_drop(call->session, &seen, verdict);
    call->judged = in_hand;
}

void protocol_replace(struct protocol_context *ctx, const uint8_t *data, size_t len, bool rewritten)
{
    struct call *call = call_of(ctx);

    call->judged->fate.rewritten = rewritten;
    output_pass(call->session, call->judged, data, len);
    call->judged = NULL;
}

void protocol_note_withheld(struct protocol_context *ctx, size_t place)
{
    struct call *call = call_of(ctx);

    if (call->judged && place < FATE_PLACES)
        call->judged->fate.withheld |= UINT64_C(1) << place;
}

bool protocol_has_replaced(struct protocol_context *ctx)
{
    return call_of(ctx)->judged == NULL;
}

void protocol_send_public(struct protocol_context *ctx, const struct peer *to, const uint8_t *data,
                          size_t len)
{
    call_send_public(call_of(ctx)->shard, to, data, len);
}

void protocol_ask_server(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    call_ask_server(call_of(ctx)->shard->backend, data, len);
}

bool protocol_resolve(struct protocol_context *ctx, size_t slot, const struct endpoint *endpoint)
{
    struct shard *shard = call_of(ctx)->shard;
    struct relay_request request = {
        .kind = REQUEST_RESOLVE, .route_id = shard->route_id, .slot = slot, .endpoint = *endpoint
    };

    return queue_push(shard->engine->requests, &request);
}

bool protocol_post(struct protocol_context *ctx, size_t slot, struct post *post)
{
    struct shard *shard = call_of(ctx)->shard;
    struct relay_request request = {
        .kind = REQUEST_POST, .route_id = shard->route_id, .slot = slot, .post = post
    };

    memcpy(post->route, shard->spec->name, sizeof post->route);
    if (queue_push(shard->engine->requests, &request))
        return true;
    free(post);
    return false;
}

bool protocol_submit(struct protocol_context *ctx, const struct command *command)
{
    struct shard *shard = call_of(ctx)->shard;
    struct relay_request request = { .kind = REQUEST_COMMAND,
                                     .route_id = shard->route_id,
                                     .session_id = ctx->session ? ctx->session->id : 0,
                                     .command = *command };

    return queue_push(shard->engine->requests, &request);
}

void protocol_needs_changed(struct protocol_session *session)
{
    session_needs_changed(CONTAINER_OF(session, struct session, view));
}

uint64_t protocol_kernel_forwarded_ns(struct protocol_context *ctx, enum direction direction)
{
    const struct session *session = call_of(ctx)->session;

    return session->flows ? session->shard->engine->offload->forwarded_ns(session, direction) : 0;
}

void protocol_end(struct protocol_context *ctx, const char *reason)
{
    call_of(ctx)->end_reason = reason;
}

void protocol_emit(struct protocol_context *ctx, enum event_kind kind, const char *text,
                   uint16_t port)
{
    struct call *call = call_of(ctx);

    observe_event(call->shard, call->session, kind, text, port);
}

void protocol_log_line(struct protocol_context *ctx, enum log_level level, const char *message,
                       const struct log_field *fields)
{
    struct log_field all[LOG_FIELDS_MAX + 3];
    size_t count = 0;

    for (; fields[count].key && count < LOG_FIELDS_MAX; count++)
        all[count] = fields[count];
    all[count++] = FIELD_ADDR("client", ctx->peer ? &ctx->peer->addr : NULL);
    all[count++] = FIELD_TEXT("route", ctx->route->spec->name);
    all[count] = FIELD_END;
    log_line(level, message, all);
}

bool protocol_find_mute(struct protocol_context *ctx, enum level level, struct sanction *out)
{
    return sanctions_find_for(call_of(ctx)->shard->engine->settings.sanctions, SANCTION_MUTE,
                              &ctx->peer->addr.ip, ctx->route->spec->name, level, ctx->unix_ms,
                              out);
}

bool protocol_claim_name(struct protocol_context *ctx, const char *wanted, bool unconfirmed,
                         char granted[GAME_NAME_MAX + 1])
{
    struct call *call = call_of(ctx);
    struct name_request request = { .session_id = ctx->session->id,
                                    .client = ctx->peer->addr,
                                    .wanted = wanted,
                                    .unconfirmed = unconfirmed,
                                    .route = ctx->route->spec->name };

    /* An ended session has given its name up for good. */
    if (call->session->state != SESSION_LIVE)
        return false;
    call->session->named = true;
    return names_claim(call->shard->engine->settings.names, &request, ctx->now_ns, granted);
}

bool protocol_put_name_back(struct protocol_context *ctx, const char *wanted, const char *granted,
                            const char *shown)
{
    struct call *call = call_of(ctx);
    struct name_request request = { ctx->session->id, ctx->peer->addr, wanted,
                                    .route = ctx->route->spec->name };

    call->session->named = true;
    return names_put_back(call->shard->engine->settings.names, &request, granted, shown,
                          ctx->now_ns);
}

bool protocol_name_is_free(struct protocol_context *ctx, const char *wanted)
{
    return names_would_grant(call_of(ctx)->shard->engine->settings.names, &ctx->peer->addr, wanted);
}

void protocol_record_input(struct protocol_context *ctx, struct player_input *input)
{
    struct call *call = call_of(ctx);
    const struct engine_settings *settings = &call->shard->engine->settings;

    input->client = ctx->peer->addr;
    input->server = call->session->server;
    if (settings->record_input)
        settings->record_input(settings->arg, input);
}

uint64_t protocol_random(struct protocol_context *ctx)
{
    (void)ctx;
    return random_u64();
}
