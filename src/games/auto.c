#include "games/auto.h"

#include "base/saved.h"
#include "games/game.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/*
 * The default game's fields are saved bare, as they are when `auto` is nothing but that game. Any
 * other's follow in a record of this number, which names it, since places change between releases.
 */
enum { OTHER_GAME = 1000, SAVED_NAME_MAX = 63 };

/* Games go by their place in the list. 0 is `auto` itself, and so a session not yet claimed. */
static size_t default_place(void)
{
    for (size_t place = 0; game_list[place]; place++)
        if (game_list[place]->is_default)
            return place;
    abort();
}

static size_t claimant(const uint8_t *data, size_t len)
{
    for (size_t place = 0; game_list[place]; place++)
        if (game_list[place]->claims && game_list[place]->claims(data, len))
            return place;
    return default_place();
}

static size_t owner(const struct protocol_session *session)
{
    return session->auto_place ? session->auto_place : default_place();
}

/* Gives the route this game's state. A game that `auto` does not play has nothing to call. */
static const struct protocol *enter(struct protocol_context *ctx, size_t place)
{
    ctx->route->state = ctx->route->auto_states[place];
    return (game_is_played(game_list[place], &auto_game) ? game_list[place] : &raw_game)->protocol;
}

/* Calls a game's function if it has that one, and is `otherwise` if not. */
#define CALL(place, function, otherwise, ...)                                                      \
    (enter(ctx, place)->function ? game_list[place]->protocol->function(__VA_ARGS__) : (otherwise))

#define FOR_EVERY_GAME(function)                                                                   \
    static void function(struct protocol_context *ctx)                                             \
    {                                                                                              \
        for (size_t place = 0; game_list[place]; place++)                                          \
            CALL(place, function, (void)0, ctx);                                                   \
    }

FOR_EVERY_GAME(route_changed)
FOR_EVERY_GAME(route_stop)
FOR_EVERY_GAME(route_close)
FOR_EVERY_GAME(route_wake)

static bool route_open(struct protocol_context *ctx)
{
    for (size_t place = 0; game_list[place]; place++) {
        if (!CALL(place, route_open, true, ctx)) {
            while (place-- > 0)
                CALL(place, route_close, (void)0, ctx);
            return false;
        }
        ctx->route->auto_states[place] = ctx->route->state;
    }
    return true;
}

static bool answer(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    bool is_up = false;

    for (size_t place = 0; game_list[place]; place++)
        is_up |= CALL(place, answer, false, ctx, data, len);
    return is_up;
}

static void posted(struct protocol_context *ctx, size_t slot, const struct post_result *result)
{
    CALL(default_place(), posted, (void)0, ctx, slot, result);
}

static void describe_listing(struct protocol_context *ctx, struct listing_info *info)
{
    CALL(default_place(), describe_listing, (void)0, ctx, info);
}

static enum drop intercept(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    return CALL(default_place(), intercept, DROP_NONE, ctx, data, len);
}

static enum drop admit(struct protocol_context *ctx, const uint8_t *data, size_t len,
                       const struct sanction *ban, enum trust *trust)
{
    size_t place = claimant(data, len);

    return CALL(place, admit, DROP_NONE, ctx, data, len, ban, trust);
}

static void refuse(struct protocol_context *ctx, const uint8_t *data, size_t len,
                   const struct refusal *refusal)
{
    size_t place = claimant(data, len);

    CALL(place, refuse, (void)0, ctx, data, len, refusal);
}

static enum drop datagram(struct protocol_context *ctx, enum direction direction,
                          const uint8_t *data, size_t len)
{
    if (!ctx->session->auto_place) {
        ctx->session->auto_place =
            (uint8_t)(direction == UP ? claimant(data, len) : default_place());
        protocol_resume_state_changed(ctx);
    }
    return CALL(ctx->session->auto_place, datagram, DROP_NONE, ctx, direction, data, len);
}

static const char *fast_obstacle(struct protocol_context *ctx)
{
    for (size_t place = 0; game_list[place]; place++)
        if (game_list[place]->claims && !protocol_obstacle(enter(ctx, place), ctx))
            return NULL;
    return protocol_obstacle(enter(ctx, default_place()), ctx);
}

static void fast_path(struct protocol_context *ctx, struct fast_path paths[DIRECTIONS])
{
    if (ctx->session->auto_place)
        protocol_declare(enter(ctx, ctx->session->auto_place), ctx, paths);
}

static void wake(struct protocol_context *ctx)
{
    CALL(owner(ctx->session), wake, (void)0, ctx);
}

static bool obey(struct protocol_context *ctx, const struct order *order)
{
    return CALL(owner(ctx->session), obey, false, ctx, order);
}

static void reply(struct protocol_context *ctx, const struct command *command,
                  const struct command_result *result)
{
    CALL(owner(ctx->session), reply, (void)0, ctx, command, result);
}

static bool after_end(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    return CALL(owner(ctx->session), after_end, true, ctx, data, len);
}

static void describe(const struct protocol_session *session, struct session_info *info)
{
    const struct protocol *protocol = game_list[owner(session)]->protocol;

    if (protocol->describe)
        protocol->describe(session, info);
}

/* Returns the place of the game that is named, or 0 if this release does not play it. */
static size_t keep_name(struct saved *saved, size_t place)
{
    struct reader name = reader_of(game_list[place]->name, strlen(game_list[place]->name));

    saved_view(saved, 1, &name, SAVED_NAME_MAX);
    for (place = 0; game_list[place]; place++)
        if (game_list[place]->claims && strlen(game_list[place]->name) == name.len &&
            memcmp(game_list[place]->name, name.data, name.len) == 0)
            return place;
    return 0;
}

static void keep_other_route(struct protocol_context *ctx, struct saved *saved, size_t place)
{
    place = keep_name(saved, place);
    if (place && saved_enter(saved, 2, true)) {
        CALL(place, route_keep, (void)0, ctx, saved);
        saved_leave(saved);
    }
    saved_leave(saved);
}

static void route_keep(struct protocol_context *ctx, struct saved *saved)
{
    CALL(default_place(), route_keep, (void)0, ctx, saved);
    for (size_t place = 0; game_list[place]; place++)
        if (game_list[place]->claims && place != default_place() &&
            saved_enter(saved, OTHER_GAME, true))
            keep_other_route(ctx, saved, place);
}

static void keep_owner(struct protocol_context *ctx, struct saved *saved, bool for_crash)
{
    size_t place = owner(ctx->session);

    if (for_crash)
        CALL(place, keep_for_crash, (void)0, ctx, saved);
    else
        CALL(place, keep, (void)0, ctx, saved);
}

static void keep_session(struct protocol_context *ctx, struct saved *saved, bool for_crash)
{
    struct protocol_session *session = ctx->session;
    bool is_defaults = owner(session) == default_place();

    if (is_defaults)
        keep_owner(ctx, saved, for_crash);
    if (saved_bool(saved, OTHER_GAME - 1, is_defaults && session->auto_place) ||
        (is_defaults && session->state)) {
        session->auto_place = (uint8_t)default_place();
    } else if (saved_enter(saved, OTHER_GAME, !is_defaults)) {
        session->auto_place = (uint8_t)keep_name(saved, session->auto_place);
        if (session->auto_place && saved_enter(saved, 2, true)) {
            keep_owner(ctx, saved, for_crash);
            saved_leave(saved);
        }
        saved_leave(saved);
    }
}

static void keep(struct protocol_context *ctx, struct saved *saved)
{
    keep_session(ctx, saved, false);
}

static void keep_for_crash(struct protocol_context *ctx, struct saved *saved)
{
    keep_session(ctx, saved, true);
}

static void resume(struct protocol_context *ctx, bool crashed)
{
    CALL(owner(ctx->session), resume, (void)0, ctx, crashed);
}

static void close_session(struct protocol_context *ctx)
{
    CALL(owner(ctx->session), close, (void)0, ctx);
}

static struct protocol in_turn = {
    .route_open = route_open,
    .route_changed = route_changed,
    .route_stop = route_stop,
    .route_close = route_close,
    .route_wake = route_wake,
    .answer = answer,
    .posted = posted,
    .describe_listing = describe_listing,
    .route_keep = route_keep,
    .intercept = intercept,
    .admit = admit,
    .refuse = refuse,
    .datagram = datagram,
    .fast_obstacle = fast_obstacle,
    .fast_path = fast_path,
    .wake = wake,
    .obey = obey,
    .reply = reply,
    .after_end = after_end,
    .describe = describe,
    .keep = keep,
    .keep_for_crash = keep_for_crash,
    .resume = resume,
    .close = close_session,
};

static void take_default_probe(void)
{
    in_turn.probe = game_list[default_place()]->protocol->probe;
}

const struct protocol *auto_protocol(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, take_default_probe);
    for (size_t place = 0; game_list[place]; place++)
        if (game_list[place]->claims)
            return &in_turn;
    /* With nobody else to ask, the packet path is spared the detour. */
    return game_list[default_place()]->protocol;
}
