#include "support/scripted.h"

#include "base/text.h"
#include "config/defaults.h"
#include "games/game.h"

#include <string.h>

enum { LINGER_MS = 5000 };

static bool says(const uint8_t *data, size_t len, const char *word)
{
    return len == strlen(word) && memcmp(data, word, len) == 0;
}

static void say(struct protocol_context *ctx, enum direction direction, const char *word)
{
    protocol_send(ctx, direction, (const uint8_t *)word, strlen(word));
}

static enum drop admit(struct protocol_context *ctx, const uint8_t *data, size_t len,
                       const struct sanction *ban, enum trust *trust)
{
    (void)ctx;
    (void)ban;
    if (says(data, len, "query"))
        *trust = TRUST_QUERY;
    if (says(data, len, "handshake"))
        *trust = TRUST_HANDSHAKE;
    return says(data, len, "junk") ? DROP_FILTERED : DROP_NONE;
}

static void refuse(struct protocol_context *ctx, const uint8_t *data, size_t len,
                   const struct refusal *refusal)
{
    const char *reason = drop_name(refusal->reason);

    (void)data;
    (void)len;
    protocol_send_public(ctx, ctx->peer, (const uint8_t *)reason, strlen(reason));
}

static enum drop datagram(struct protocol_context *ctx, enum direction direction,
                          const uint8_t *data, size_t len)
{
    if (says(data, len, "prove"))
        ctx->session->trust = TRUST_PROVEN;
    if (says(data, len, "twice"))
        say(ctx, direction, "twice");
    if (says(data, len, "later"))
        ctx->session->deadline_ns = ctx->now_ns + NS_PER_S;
    if (says(data, len, "bye")) {
        /* Any state will do to say that the protocol has followed it. */
        ctx->session->state = ctx->session;
        protocol_end(ctx, "said bye");
    }
    return says(data, len, "drop") ? DROP_FILTERED : DROP_NONE;
}

static void wake(struct protocol_context *ctx)
{
    say(ctx, DOWN, "woke");
}

static bool obey(struct protocol_context *ctx, const struct order *order)
{
    if (order->kind == ORDER_CHECK_MUTE)
        return false;
    say(ctx, DOWN, order->kind == ORDER_STOP ? "stopping" : "kicked");
    ctx->session->linger_ms = LINGER_MS;
    return true;
}

static bool after_end(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    (void)ctx;
    return says(data, len, "handshake");
}

static const struct protocol protocol = { .admit = admit,
                                          .refuse = refuse,
                                          .datagram = datagram,
                                          .wake = wake,
                                          .obey = obey,
                                          .after_end = after_end };
static const struct game game = { .name = "scripted", .protocol = &protocol };

struct route_spec *scripted_spec(const char *name, uint16_t port, const char *server)
{
    struct route_spec *spec = route_spec_new(&raw_game);

    assert_non_null(spec);
    text_copy(spec->name, sizeof spec->name, name);
    spec->game = &game;
    spec->listen.addr.port = port;
    spec->server.addr = fake_addr(server);
    return spec;
}

int scripted_setup(void **state)
{
    *state = fake_host_new(scripted_spec("main", 8303, "10.0.0.2:8310"));
    return 0;
}

int scripted_teardown(void **state)
{
    struct fake_host *host = *state;
    struct traffic traffic[DIRECTIONS];
    uint64_t sessions;
    bool adds_up = true;

    relay_totals(host->relay, traffic, &sessions);
    for (const struct traffic *t = traffic; t < traffic + DIRECTIONS; t++)
        adds_up &=
            t->received + t->duplicated + t->made == t->forwarded + traffic_dropped(t) + t->queued;
    fake_host_free(host);
    return adds_up ? 0 : -1;
}

enum drop scripted_say(struct fake_host *host, const char *client, enum direction direction,
                       const char *text)
{
    return fake_deliver(host, client, direction, text, strlen(text));
}

const char *scripted_heard(struct fake_host *host, enum fake_exit exit)
{
    static char text[1024];
    struct writer w = writer_of(text, sizeof text);

    while (fake_take(host, exit))
        writer_printf(&w, "%.*s ", (int)host->taken->len, host->taken->data);
    writer_finish(&w);
    return text;
}

void scripted_link(struct fake_host *host, enum direction direction, const char *text)
{
    struct link_change change = { 0 };
    struct error err;

    change.changes[direction] = true;
    assert_true(link_spec_parse(text, NULL, &change.netem[direction], &err));
    route_set_link(host->route, &change);
    link_spec_unref(change.netem[direction]);
}
