#include "support/fake_host.h"

#include "base/random.h"
#include "base/text.h"
#include "games/ddnet/moderation/name_rule.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_SOURCE_PORT = 40000 };

static const int64_t unix_offset_ms = INT64_C(1700000000000);

static struct fake_host *host_of(struct protocol_context *ctx)
{
    return CONTAINER_OF(ctx, struct fake_host, context);
}

static struct fake_session *session_of(struct protocol_context *ctx)
{
    assert(ctx->session);
    return CONTAINER_OF(ctx->session, struct fake_session, session);
}

static void leave(struct fake_host *host, enum fake_exit exit, const struct peer *peer,
                  const uint8_t *data, size_t len)
{
    struct fake_datagram *datagram = calloc(1, sizeof *datagram + len);

    assert(datagram);
    datagram->client = peer ? peer->addr : (struct addr){ 0 };
    datagram->len = len;
    if (len > 0)
        memcpy(datagram->data, data, len);
    *(host->first[exit] ? &host->last[exit]->next : &host->first[exit]) = datagram;
    host->last[exit] = datagram;
}

static void on_send(struct protocol_context *ctx, enum direction direction, const uint8_t *data,
                    size_t len)
{
    leave(host_of(ctx), (enum fake_exit)direction, &session_of(ctx)->session.peer, data, len);
}

static void on_replace(struct protocol_context *ctx, const uint8_t *data, size_t len,
                       bool rewritten)
{
    struct fake_host *host = host_of(ctx);

    (void)rewritten;
    assert(!host->replaced);
    host->replaced = true;
    on_send(ctx, host->direction, data, len);
}

static void on_send_public(struct protocol_context *ctx, const struct peer *to, const uint8_t *data,
                           size_t len)
{
    leave(host_of(ctx), FAKE_PUBLIC, to, data, len);
}

static void on_ask_server(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    leave(host_of(ctx), FAKE_ASKED, NULL, data, len);
}

static bool on_resolve(struct protocol_context *ctx, size_t slot, const struct endpoint *endpoint)
{
    assert(slot < MASTERS_MAX);
    host_of(ctx)->lookups[slot] = *endpoint;
    return true;
}

static void on_end(struct protocol_context *ctx, const char *reason)
{
    session_of(ctx)->ended = reason;
    names_release(host_of(ctx)->names, ctx->session->id, ctx->now_ns);
}

static void on_emit(struct protocol_context *ctx, enum event_kind kind, const char *text,
                    uint16_t port)
{
    struct fake_host *host = host_of(ctx);
    struct relay_event event = { .kind = kind, .at_ms = ctx->unix_ms, .port = port };

    text_copy(event.text, sizeof event.text, text);
    if (host->event_count++ < FAKE_RECORDS_MAX)
        host->events[host->event_count - 1] = event;
}

static void on_log(struct protocol_context *ctx, enum log_level level, const char *message,
                   const struct log_field *fields)
{
    char *end = strchr(host_of(ctx)->log, 0);
    struct writer w = writer_of(end, FAKE_LOG_MAX - (size_t)(end - host_of(ctx)->log));

    (void)level;
    writer_text(&w, message);
    for (; fields->key; fields++) {
        if (fields->type == FIELD_IS_TEXT && fields->pointer)
            writer_printf(&w, " %s=%s", fields->key, (const char *)fields->pointer);
        else if (fields->type == FIELD_IS_ADDR && fields->pointer)
            writer_printf(&w, " %s=%s", fields->key, addr_text(fields->pointer).text);
        else if (fields->type == FIELD_IS_COUNT || fields->type == FIELD_IS_INT)
            writer_printf(&w, " %s=%lld", fields->key, (long long)fields->number);
    }
    writer_u8(&w, '\n');
    writer_finish(&w);
}

static bool on_submit(struct protocol_context *ctx, const struct command *command)
{
    struct fake_host *host = host_of(ctx);

    if (host->refuses_commands)
        return false;
    if (host->command_count++ < FAKE_RECORDS_MAX)
        host->commands[host->command_count - 1] = *command;
    return true;
}

static bool on_find_mute(struct protocol_context *ctx, struct sanction *out)
{
    *out = session_of(ctx)->mute;
    return session_of(ctx)->muted && (out->until_ms == 0 || out->until_ms > ctx->unix_ms);
}

static bool on_claim_name(struct protocol_context *ctx, const char *wanted, bool unconfirmed,
                          char granted[GAME_NAME_MAX + 1])
{
    struct name_request request = { .session_id = ctx->session->id,
                                    .client = ctx->session->peer.addr,
                                    .wanted = wanted,
                                    .unconfirmed = unconfirmed };

    return names_claim(host_of(ctx)->names, &request, ctx->now_ns, granted);
}

static bool on_name_is_free(struct protocol_context *ctx, const char *wanted)
{
    return names_would_grant(host_of(ctx)->names, &ctx->session->peer.addr, wanted);
}

static void on_record_input(struct protocol_context *ctx, struct player_input *input)
{
    struct fake_host *host = host_of(ctx);

    if (host->input_count++ < FAKE_RECORDS_MAX)
        host->inputs[host->input_count - 1] = *input;
}

static uint64_t on_random(struct protocol_context *ctx)
{
    return random_next(&host_of(ctx)->random);
}

static const struct protocol_host functions = {
    .send = on_send,
    .replace = on_replace,
    .send_public = on_send_public,
    .ask_server = on_ask_server,
    .resolve = on_resolve,
    .end = on_end,
    .emit = on_emit,
    .log = on_log,
    .submit = on_submit,
    .find_mute = on_find_mute,
    .claim_name = on_claim_name,
    .name_is_free = on_name_is_free,
    .record_input = on_record_input,
    .random = on_random,
};

int64_t fake_unix_ms(const struct fake_host *host)
{
    return unix_offset_ms + (int64_t)(host->now_ns / NS_PER_MS);
}

struct protocol_context *fake_context(struct fake_host *host, struct fake_session *session,
                                      const struct peer *peer)
{
    host->replaced = false;
    host->context = (struct protocol_context){
        .host = &functions,
        .route = &host->route,
        .session = session ? &session->session : NULL,
        .peer = session ? &session->session.peer : peer,
        .now_ns = host->now_ns,
        .unix_ms = fake_unix_ms(host),
    };
    return &host->context;
}

struct fake_host *fake_host_new(const struct protocol *protocol, struct route_spec *spec)
{
    struct fake_host *host = calloc(1, sizeof *host);

    assert(host && spec);
    host->protocol = protocol;
    host->route = (struct protocol_route){
        .deadline_ns = NEVER, .spec = spec, .listen = spec->listen, .server = spec->server.addr
    };
    host->now_ns = 1000 * NS_PER_S;
    host->names = names_new(&ddnet_name_rule);
    if (!host->names ||
        (protocol->route_open && !protocol->route_open(fake_context(host, NULL, NULL))))
        abort();
    return host;
}

void fake_host_free(struct fake_host *host)
{
    for (size_t i = 0; i < FAKE_SESSIONS_MAX; i++)
        fake_close(host, &host->sessions[i]);
    if (host->protocol->route_close)
        host->protocol->route_close(fake_context(host, NULL, NULL));
    for (enum fake_exit exit = 0; exit < FAKE_EXITS; exit++)
        fake_drain(host, exit);
    names_free(host->names);
    route_spec_unref((struct route_spec *)host->route.spec);
    free(host);
}

static struct addr addr_of(const char *text)
{
    struct addr addr;
    struct error err;

    if (!addr_parse(text, &addr, &err))
        abort();
    return addr;
}

struct fake_session *fake_session(struct fake_host *host, const char *client)
{
    struct addr addr = addr_of(client);

    for (size_t i = 0; i < FAKE_SESSIONS_MAX; i++) {
        if (host->sessions[i].open && addr_equal(&host->sessions[i].session.peer.addr, &addr))
            return &host->sessions[i];
    }
    return NULL;
}

void fake_close(struct fake_host *host, struct fake_session *session)
{
    if (!session->open)
        return;
    if (host->protocol->close)
        host->protocol->close(fake_context(host, session, NULL));
    names_release(host->names, session->session.id, host->now_ns);
    *session = (struct fake_session){ 0 };
}

static enum drop admit(struct fake_host *host, const char *client, const uint8_t *data, size_t len)
{
    struct peer peer = { .addr = addr_of(client), .local = host->route.listen };
    struct protocol_context *ctx = fake_context(host, NULL, &peer);
    struct refusal refusal = { host->ban ? DROP_BANNED : DROP_SESSION_CAP, host->ban };
    enum trust trust = TRUST_UNKNOWN;
    enum drop drop = DROP_NONE;

    if (host->protocol->admit)
        drop = host->protocol->admit(ctx, data, len, host->ban, &trust);
    if (drop != DROP_NONE)
        return drop;
    for (uint16_t i = 0; i < FAKE_SESSIONS_MAX && !host->ban; i++) {
        if (host->sessions[i].open)
            continue;
        host->sessions[i].open = true;
        host->sessions[i].session = (struct protocol_session){
            .deadline_ns = NEVER,
            .trust = trust,
            .id = ++host->sessions_opened,
            .peer = peer,
            .source = { ip_from_v4(INADDR_LOOPBACK), FIRST_SOURCE_PORT + i },
        };
        return DROP_NONE;
    }
    if (host->protocol->refuse)
        host->protocol->refuse(ctx, data, len, &refusal);
    return refusal.reason;
}

enum drop fake_deliver(struct fake_host *host, const char *client, enum direction direction,
                       const void *data, size_t len)
{
    const struct protocol *protocol = host->protocol;
    struct fake_session *session = fake_session(host, client);
    enum drop drop = DROP_NONE;

    if (direction == DOWN && (!session || session->ended))
        return DROP_SESSION_ENDED;
    if (session && session->ended) {
        if (session->session.linger_ms > 0 &&
            !(protocol->after_end &&
              protocol->after_end(fake_context(host, session, NULL), data, len)))
            return DROP_SESSION_ENDED;
        fake_close(host, session);
        session = NULL;
    }
    if (!session) {
        drop = admit(host, client, data, len);
        if (drop != DROP_NONE)
            return drop;
        session = fake_session(host, client);
    }
    fake_context(host, session, NULL);
    host->direction = direction;
    if (protocol->datagram)
        drop = protocol->datagram(&host->context, direction, data, len);
    assert(drop == DROP_NONE || !host->replaced);
    if (drop == DROP_NONE && !host->replaced)
        on_send(&host->context, direction, data, len);
    return drop;
}

bool fake_order(struct fake_host *host, struct fake_session *session, const struct order *order)
{
    struct protocol_context *ctx = fake_context(host, session, NULL);
    bool obeyed = host->protocol->obey && host->protocol->obey(ctx, order);

    if (order->kind == ORDER_KICK || order->kind == ORDER_BAN || order->kind == ORDER_STOP)
        on_end(ctx, "ordered");
    return obeyed;
}

void fake_advance(struct fake_host *host, uint64_t ns)
{
    uint64_t end_ns = host->now_ns + ns;

    for (;;) {
        uint64_t *deadline_ns = &host->route.deadline_ns;
        struct fake_session *due = NULL;

        for (struct fake_session *s = host->sessions; s < host->sessions + FAKE_SESSIONS_MAX; s++) {
            if (s->open && !s->ended && s->session.deadline_ns < *deadline_ns) {
                deadline_ns = &s->session.deadline_ns;
                due = s;
            }
        }
        if (*deadline_ns > end_ns)
            break;
        host->now_ns = MAX(host->now_ns, *deadline_ns);
        *deadline_ns = NEVER;
        (due ? host->protocol->wake : host->protocol->route_wake)(fake_context(host, due, NULL));
    }
    host->now_ns = end_ns;
}

const struct fake_datagram *fake_take(struct fake_host *host, enum fake_exit exit)
{
    free(host->taken);
    host->taken = host->first[exit];
    if (host->taken)
        host->first[exit] = host->taken->next;
    return host->taken;
}

size_t fake_drain(struct fake_host *host, enum fake_exit exit)
{
    size_t count = 0;

    while (fake_take(host, exit))
        count++;
    return count;
}
