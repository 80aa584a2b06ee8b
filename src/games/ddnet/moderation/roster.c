#include "games/ddnet/moderation/roster.h"

#include "base/text.h"

#include <string.h>

typedef bool fit_function(const struct ddnet_player *player, const struct ddnet_status *status);

static bool fits_addr(const struct ddnet_player *player, const struct ddnet_status *status)
{
    return addr_equal(&player->session->source, &status->addr);
}

/* Behind NAT the server sees another address than ours, but as a rule the same port. */
static bool fits_port(const struct ddnet_player *player, const struct ddnet_status *status)
{
    return player->session->source.port == status->addr.port;
}

/* While a rename is unconfirmed, the server may have either name. */
static bool fits_name(const struct ddnet_player *player, const struct ddnet_status *status)
{
    return player->dialect == (status->is_sixup ? DDNET_DIALECT_SIXUP : DDNET_DIALECT_TOKEN) &&
           (strcmp(player->naming.shown, status->name) == 0 ||
            strcmp(player->naming.granted, status->name) == 0);
}

static struct ddnet_player *only_fit(struct ddnet_route *route, const struct ddnet_status *status,
                                     fit_function *fits)
{
    struct ddnet_player *found = NULL;

    LIST_EACH_OF (struct ddnet_player, each, &route->players, node) {
        if (!fits(each, status))
            continue;
        if (found)
            return NULL;
        found = each;
    }
    return found;
}

void ddnet_roster_learn(struct ddnet_route *route, const struct ddnet_status *status)
{
    struct ddnet_player *former = ddnet_roster_by_game_id(route, status->game_id);
    struct ddnet_player *player = NULL;

    /* A 0.7 player has theirs from the server itself. */
    if (former && former->dialect == DDNET_DIALECT_SIXUP &&
        (status->is_sixup || (status->has_name && strcmp(former->naming.shown, status->name) == 0)))
        return;
    if (status->has_addr) {
        player = only_fit(route, status, fits_addr);
        if (!player)
            player = only_fit(route, status, fits_port);
    } else if (status->has_name) {
        player = only_fit(route, status, fits_name);
    }
    if (former)
        former->game_id = -1;
    if (player)
        player->game_id = status->game_id;
}

void ddnet_roster_see_client_info(struct ddnet_route *route, struct ddnet_player *player,
                                  const struct ddnet_message *message)
{
    struct ddnet_player *former;
    struct ddnet_value is_you;
    struct ddnet_value id;
    struct ddnet_value name;

    if (!ddnet_message_field(message, "is_you", &is_you) || !is_you.number ||
        !ddnet_message_field(message, "id", &id) || id.number < 0 ||
        !ddnet_message_field(message, "name", &name))
        return;
    text_copy(player->naming.shown, sizeof player->naming.shown, (const char *)name.bytes);
    /* DDNet 20.1 tells a 0.7 client that it is 0 whatever its id, so that one needs `status`. */
    if (id.number == 0)
        return;
    former = ddnet_roster_by_game_id(route, id.number);
    if (former)
        former->game_id = -1;
    player->game_id = id.number;
}

struct ddnet_player *ddnet_roster_by_game_id(struct ddnet_route *route, int32_t game_id)
{
    LIST_EACH_OF (struct ddnet_player, each, &route->players, node)
        if (each->game_id == game_id)
            return each;
    return NULL;
}

bool ddnet_roster_has_name(struct ddnet_route *route, const char *name, size_t len)
{
    LIST_EACH_OF (struct ddnet_player, each, &route->players, node) {
        const char *shown = each->naming.shown;

        if (strlen(shown) == len && memcmp(shown, name, len) == 0)
            return true;
    }
    return false;
}

struct ddnet_player *ddnet_roster_by_session(struct ddnet_route *route, uint64_t session_id)
{
    LIST_EACH_OF (struct ddnet_player, each, &route->players, node)
        if (each->session->id == session_id)
            return each;
    return NULL;
}
