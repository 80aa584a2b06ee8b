#include "games/idtech3/notice.h"

#include "base/clock.h"

#include <stdio.h>
#include <string.h>

#define DISCONNECT_AFTER_NS (3500 * NS_PER_MS)

/* A joining client asks every 3 s. */
static const struct reply_rule rule = { .per_source = { NOTICE_BURST, 2 * NS_PER_S },
                                        .max_sources = 1024,
                                        .total = { 64, NS_PER_S / 32 } };

struct notice notice_of_ban(const struct sanction *ban, int64_t unix_ms)
{
    struct notice notice;

    snprintf(notice.text, sizeof notice.text, "You are banned from this server%s%s%s%s",
             ban->until_ms ? " for " : "",
             ban->until_ms ? time_left_text(ban->until_ms - unix_ms).text : "",
             ban->reason[0] ? ": " : ".", ban->reason);
    return notice;
}

struct notice notice_of_kick(const char *reason)
{
    struct notice notice;

    snprintf(notice.text, sizeof notice.text, "You were kicked%s%s", reason[0] ? ": " : ".",
             reason);
    return notice;
}

static void write_print(struct writer *w, const char *text)
{
    writer_text(w, OOB_MARKER "print\n");
    /* A reason cannot pass for a further line of the server's. */
    for (; *text; text++)
        writer_u8(w, (uint8_t)*text < ' ' ? ' ' : (uint8_t)*text);
    writer_u8(w, '\n');
}

void notice_show(struct protocol_context *ctx, const char *text)
{
    uint8_t print[sizeof(struct notice) + 16];
    struct writer w = writer_of(print, sizeof print);

    if (!reply_limit_take(&idtech3_route_of(ctx)->notices, &rule, &ctx->peer->addr.ip, 1,
                          ctx->now_ns))
        return;
    write_print(&w, text);
    protocol_send_public(ctx, ctx->peer, print, w.len);
}

void notice_show_player(struct protocol_context *ctx, const char *text)
{
    uint8_t print[sizeof(struct notice) + 16];
    struct writer w = writer_of(print, sizeof print);

    write_print(&w, text);
    protocol_send(ctx, DOWN, print, w.len);
}

void notice_disconnect(struct protocol_context *ctx, uint64_t *quiet_since_ns)
{
    static const char disconnect[] = OOB_MARKER "disconnect";

    if (!game_profile(idtech3_settings_of(ctx->route->spec)->game)->hears_disconnect ||
        ctx->now_ns - *quiet_since_ns < DISCONNECT_AFTER_NS)
        return;
    *quiet_since_ns = ctx->now_ns;
    protocol_send_public(ctx, ctx->peer, (const uint8_t *)disconnect, strlen(disconnect));
}
