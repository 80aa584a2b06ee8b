#include "games/ddnet/screen/policy.h"

#include "games/ddnet/listing/listing.h"
#include "games/ddnet/screen/screen.h"
#include "games/ddnet/state.h"

void ddnet_screen_policy(struct protocol_context *ctx, struct screen_policy *policy)
{
    const struct protocol_route *route = ctx->route;

    policy->game = DDNET_SCREEN;
    policy->words[DDNET_SCREEN_FLAGS] =
        (ddnet_route_of(ctx)->strict ? DDNET_SCREEN_STRICT : 0u) |
        (ddnet_admits_sixup(route->spec) ? DDNET_SCREEN_SIXUP : 0u) |
        (route->answers_handshakes ? DDNET_SCREEN_ANSWERS : 0u) |
        (route->intercepts ? DDNET_SCREEN_REGISTERS : 0u);
    policy->words[DDNET_SCREEN_KEY] = route->cookie_key.words[0];
    policy->words[DDNET_SCREEN_KEY + 1] = route->cookie_key.words[1];
    for (size_t i = 0; route->intercepts && i < sizeof *policy->words; i++)
        policy->words[DDNET_SCREEN_SECRET] =
            policy->words[DDNET_SCREEN_SECRET] << 8 | (uint8_t)ddnet_listing_secret(ctx)[i];
}
