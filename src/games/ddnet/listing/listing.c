#include "games/ddnet/listing/listing.h"

#include "base/text.h"
#include "games/ddnet/listing/entry.h"
#include "games/ddnet/listing/keep.h"
#include "games/ddnet/listing/register.h"
#include "games/ddnet/state.h"

#include <stdlib.h>
#include <string.h>

#define TICK_NS (250 * NS_PER_MS)
#define POLL_NS (2500 * NS_PER_MS)
/* Three polls, so that a map change or a lost datagram deletes nothing. */
#define SILENCE_NS (3 * POLL_NS + NS_PER_S)

/* Made when a route first registers, and kept so that late results find it. */
struct ddnet_listing {
    uint64_t tick_ns;
    uint64_t poll_ns;
    uint64_t heard_ns;
    uint64_t info_count; /* Of the last info that was dealt with. */
    bool sixup;
    struct listing_status obstacle; /* What stands in the way while there is no entry. */
    enum listing_state logged;
    unsigned exposures;
    struct ddnet_register reg;
};

/* NULL while it is off. */
static struct ddnet_listing *listing_of(const struct protocol_context *ctx)
{
    return ddnet_settings_of(ctx->route->spec)->registers ? ddnet_route_of(ctx)->listing : NULL;
}

static uint16_t public_port(const struct protocol_context *ctx)
{
    return ctx->route->spec->public_port ? ctx->route->spec->public_port : ctx->route->listen.port;
}

void ddnet_listing_describe(struct protocol_context *ctx, struct listing_info *info)
{
    const struct ddnet_listing *listing = listing_of(ctx);

    if (listing) {
        info->status = listing->obstacle;
        ddnet_register_describe(&listing->reg, info);
    } else if (ddnet_settings_of(ctx->route->spec)->registers) {
        info->status = (struct listing_status){ LISTING_PENDING, "out of memory" };
    }
}

/* Only a new state is news, since a master could word each refusal anew. Returns the state. */
static enum listing_state log_news(struct protocol_context *ctx, struct ddnet_listing *listing)
{
    struct listing_info info = { 0 };
    enum listing_state state;

    ddnet_listing_describe(ctx, &info);
    state = info.status.state;
    if (state == listing->logged || state == LISTING_PENDING)
        return state;
    listing->logged = state;
    if (state == LISTING_LISTED)
        protocol_log(ctx, LOG_INFO, "listed",
                     FIELD_TEXT("master", listing->reg.target.url.authority),
                     FIELD_COUNT("port", public_port(ctx)));
    else
        protocol_log(ctx, state == LISTING_DRAINING ? LOG_INFO : LOG_WARN, "not listed",
                     FIELD_TEXT("reason", info.status.reason));
    return state;
}

static void withdraw(struct protocol_context *ctx, struct ddnet_listing *listing,
                     enum listing_state state, const char *reason)
{
    ddnet_register_withdraw(ctx, &listing->reg);
    listing->obstacle.state = state;
    text_copy(listing->obstacle.reason, sizeof listing->obstacle.reason, reason);
}

static void offer(struct protocol_context *ctx, struct ddnet_listing *listing,
                  const struct ddnet_info *info)
{
    const struct ddnet_settings *settings = ddnet_settings_of(ctx->route->spec);
    struct ddnet_register_target target = { settings->register_url,
                                            { ctx->route->listen.ip, public_port(ctx) } };
    char entry[DDNET_ENTRY_MAX];
    struct writer w = writer_of(entry, sizeof entry);

    text_copy(target.community_token, sizeof target.community_token, settings->community_token);
    ddnet_exposure_see_text(ctx, &listing->exposures, DDNET_EXPOSURE_NAME, info->name);
    ddnet_entry_write(&w, info);
    if (w.full)
        withdraw(ctx, listing, LISTING_REFUSED, "the server's info is more than a master takes");
    else
        ddnet_register_offer(ctx, &listing->reg, &target, entry, w.len, listing->sixup);
}

static void review(struct protocol_context *ctx, struct ddnet_listing *listing)
{
    const struct ddnet_info *info = ddnet_queries_info(ctx);
    uint64_t info_count = ddnet_route_of(ctx)->queries.info_count;
    bool sixup = ddnet_queries_has_sixup(ctx);
    bool news = info_count != listing->info_count || (sixup && !listing->sixup);

    listing->info_count = info_count;
    listing->sixup = sixup;
    if (ctx->route->draining)
        withdraw(ctx, listing, LISTING_DRAINING, "the route is draining");
    else if (ctx->now_ns - listing->heard_ns > SILENCE_NS)
        withdraw(ctx, listing, LISTING_SERVER_DOWN, "the server does not answer");
    else if (info && news)
        offer(ctx, listing, info);
    else if (listing->obstacle.state != LISTING_REFUSED && !listing->reg.entry_len)
        withdraw(ctx, listing, LISTING_PENDING, "waiting for the server's info and its players");
}

void ddnet_listing_wake(struct protocol_context *ctx)
{
    struct ddnet_listing *listing = listing_of(ctx);

    if (!listing)
        return;
    if (ctx->now_ns >= listing->poll_ns) {
        listing->poll_ns = ctx->now_ns + POLL_NS;
        ddnet_queries_poll(ctx);
    }
    if (ctx->now_ns >= listing->tick_ns) {
        listing->tick_ns = ctx->now_ns + TICK_NS;
        review(ctx, listing);
        ddnet_register_step(ctx, &listing->reg);
        if (log_news(ctx, listing) == LISTING_LISTED)
            ddnet_register_log_gaps(ctx, &listing->reg);
    }
    protocol_wake_route_by(ctx, MIN(listing->tick_ns, listing->poll_ns));
}

static void wake_now(struct protocol_context *ctx, struct ddnet_listing *listing)
{
    listing->tick_ns = ctx->now_ns;
    protocol_wake_route_by(ctx, ctx->now_ns);
}

void ddnet_listing_follow_spec(struct protocol_context *ctx)
{
    struct ddnet_route *route = ddnet_route_of(ctx);
    bool registers = ddnet_settings_of(ctx->route->spec)->registers;
    bool was_on = ctx->route->intercepts;

    if (registers && !route->listing && !(route->listing = calloc(1, sizeof *route->listing)))
        protocol_log(ctx, LOG_WARN, "not listed", FIELD_TEXT("reason", "out of memory"));
    if (!route->listing)
        return;
    ctx->route->intercepts = registers;
    if (registers != was_on) {
        withdraw(ctx, route->listing, LISTING_PENDING, "waiting for the server's info");
        route->listing->logged = LISTING_OFF;
        route->listing->heard_ns = ctx->now_ns;
    }
    if (registers)
        wake_now(ctx, route->listing);
}

void ddnet_listing_stop(struct protocol_context *ctx)
{
    struct ddnet_listing *listing = ddnet_route_of(ctx)->listing;

    /* A route that is restored only to say goodbye no longer has its settings. */
    if (listing)
        ddnet_register_withdraw(ctx, &listing->reg);
}

void ddnet_listing_close(struct protocol_context *ctx)
{
    free(ddnet_route_of(ctx)->listing);
}

void ddnet_listing_keep(struct protocol_context *ctx, struct saved *saved)
{
    struct ddnet_route *route = ddnet_route_of(ctx);
    struct ddnet_listing *listing;

    if (!route->listing && !(route->listing = calloc(1, sizeof *route->listing))) {
        saved_fail_no_memory(saved);
        return;
    }
    listing = route->listing;
    SAVED_UNSIGNED(saved, 1, listing->tick_ns);
    SAVED_UNSIGNED(saved, 2, listing->poll_ns);
    SAVED_UNSIGNED(saved, 3, listing->heard_ns);
    SAVED_UNSIGNED(saved, 4, listing->info_count);
    SAVED_BOOL(saved, 5, listing->sixup);
    listing_status_keep(&listing->obstacle, saved, 6);
    SAVED_UP_TO(saved, 7, listing->logged, LISTING_STATES - 1);
    SAVED_UNSIGNED(saved, 8, listing->exposures);
    if (saved_enter(saved, 9, true)) {
        ddnet_register_keep(&listing->reg, saved);
        saved_leave(saved);
    }
    /* The server is not to blame for polls that nobody made. */
    if (saved->restoring && ctx->now_ns > listing->poll_ns)
        listing->heard_ns = MIN(listing->heard_ns + (ctx->now_ns - listing->poll_ns), ctx->now_ns);
}

void ddnet_listing_see_answer(struct protocol_context *ctx)
{
    if (listing_of(ctx))
        listing_of(ctx)->heard_ns = ctx->now_ns;
}

void ddnet_listing_see_message(struct protocol_context *ctx, const struct ddnet_message *message)
{
    if (listing_of(ctx))
        ddnet_exposure_see_message(ctx, &listing_of(ctx)->exposures, message);
}

void ddnet_listing_see_hostname(struct protocol_context *ctx, const char *hostname)
{
    if (listing_of(ctx))
        ddnet_exposure_see_text(ctx, &listing_of(ctx)->exposures, DDNET_EXPOSURE_HOSTNAME,
                                hostname);
}

void ddnet_listing_posted(struct protocol_context *ctx, size_t slot,
                          const struct post_result *result)
{
    struct ddnet_listing *listing = ddnet_route_of(ctx)->listing;

    ddnet_register_see_result(ctx, &listing->reg, slot, result);
    if (listing_of(ctx))
        wake_now(ctx, listing);
}

enum drop ddnet_listing_intercept(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct ddnet_listing *listing = ddnet_route_of(ctx)->listing;
    struct ddnet_challenge challenge;

    if (!listing || !ddnet_challenge_read(&challenge, data, len))
        return DROP_NONE;
    if (!ddnet_register_see_challenge(&listing->reg, &challenge))
        return DROP_BAD_TOKEN;
    wake_now(ctx, listing);
    return DROP_ABSORBED;
}

const char *ddnet_listing_secret(const struct protocol_context *ctx)
{
    return ddnet_route_of(ctx)->listing->reg.challenge_secret;
}
