#include "games/ddnet/probe.h"

#define PROBE_INTERVAL_NS (300 * NS_PER_MS)

enum { PROBE_ATTEMPTS = 4 };

static void ask(struct protocol_context *ctx)
{
    static const uint8_t info_request[] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
                                            0xff, 0xff, 'g',  'i',  'e',  '3',  1 };

    protocol_ask_server(ctx, info_request, sizeof info_request);
    ctx->route->deadline_ns = ctx->now_ns + PROBE_INTERVAL_NS;
}

void ddnet_probe_start(struct protocol_context *ctx)
{
    struct ddnet_route *route = ddnet_route_of(ctx);

    /* One that is under way answers for both. */
    if (route->probes_left > 0)
        return;
    route->probes_left = PROBE_ATTEMPTS;
    ask(ctx);
}

void ddnet_probe_wake(struct protocol_context *ctx)
{
    struct ddnet_route *route = ddnet_route_of(ctx);

    if (route->probes_left == 0)
        return;
    if (--route->probes_left > 0)
        ask(ctx);
    else
        protocol_report_health(ctx, false);
}

void ddnet_probe_answer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_route *route = ddnet_route_of(ctx);

    if (route->probes_left == 0 || ddnet_shape_of(data, len) != DDNET_SHAPE_CONNLESS)
        return;
    route->probes_left = 0;
    ctx->route->deadline_ns = NEVER;
    protocol_report_health(ctx, true);
}
