#include "control/moves.h"

#include "base/clock.h"
#include "control/core.h"
#include "games/game.h"

#include <stdlib.h>
#include <string.h>

enum { MOVES_MAX = 4096 };
/* A probe gives up sooner by itself; this is for when its result was dropped. */
#define PROBE_TIMEOUT_NS (8 * NS_PER_S)

struct move {
    struct list node;
    struct command command;
    bool shared;
    size_t spared;
    size_t silent;
    size_t players; /* Those here whom it is meant for. */
    uint64_t destination_id;
    uint64_t limit_ns;
    command_done *done;
    void *arg;
};

static void finish(struct control *control, const struct move *move, struct command_result *result)
{
    result->shared = move->shared;
    result->spared = move->spared;
    result->silent = move->silent;
    result->missed = move->players - MIN(result->count, move->players);
    commands_finish(control, &move->command, result, move->done, move->arg);
}

/* With none, a place is kept for the player. */
static enum obstacle obstacle_for(struct control *control, struct route *destination,
                                  const struct session_info *player)
{
    const struct ip *client = &player->client.ip;
    const struct route_spec *spec = route_spec_of(destination);
    struct addr listen = route_listen(destination);
    bool dual_stack = ip_is_any(&listen.ip) && !ip_is_v4(&listen.ip);
    struct sanction ban;

    if (!access_allows(&spec->access, client))
        return OBSTACLE_DENIED;
    if (sanctions_find(store_sanctions(control->store), SANCTION_BAN, client, spec->name,
                       clock_unix_ms(), &ban))
        return OBSTACLE_BANNED;
    if (spec->game->admits_dialect && !spec->game->admits_dialect(spec, player->moves_as))
        return OBSTACLE_DIALECT;
    /* A redirect changes only the port. Behind a port forward, any address may be the right one. */
    if (!spec->public_port && !dual_stack &&
        (ip_is_v4(&listen.ip) != ip_is_v4(client) ||
         (ip_is_loopback(&listen.ip) && !ip_is_loopback(client))))
        return OBSTACLE_OUT_OF_REACH;
    return route_expect(destination, client);
}

static void fail_for(struct command_result *result, enum command_status status,
                     const char *destination, enum obstacle obstacle)
{
    commands_fail(result, status, "\"%s\" %s", destination, obstacle_text(obstacle));
    result->obstacle = obstacle;
}

static size_t send_unhindered(struct control *control, struct route *destination,
                              const struct session_list *players, const struct order *order,
                              enum obstacle *last_met, struct name_list *names)
{
    size_t sent = 0;

    for (size_t i = 0; i < players->count; i++) {
        struct selector player = { .session_id = players->items[i].id };
        enum obstacle obstacle;

        if (!(players->items[i].abilities & ABILITY_MOVE) ||
            level_yields_to(order->level, players->items[i].level))
            continue;
        obstacle = obstacle_for(control, destination, &players->items[i]);
        memcpy(player.route, players->items[i].route, sizeof player.route);
        if (obstacle != OBSTACLE_NONE) {
            *last_met = obstacle;
        } else if (relay_order(control->relay, &player, order).obeyed) {
            sent++;
            name_list_add(names, players->items[i].name);
        }
    }
    return sent;
}

static void send_players(struct control *control, const struct move *move,
                         struct route *destination, struct command_result *result)
{
    const struct route_spec *spec = route_spec_of(destination);
    const struct order order = {
        .kind = ORDER_MOVE,
        .reason = move->command.reason,
        .level = move->command.level,
        .destination = spec->name,
        .port = spec->public_port ? spec->public_port : route_listen(destination).port,
        .evacuates = move->command.evacuates,
    };
    struct session_list players = { 0 };
    bool listed = relay_list_sessions(control->relay, &move->command.target, &players);
    enum obstacle obstacle = OBSTACLE_NONE;

    if (listed)
        result->count =
            send_unhindered(control, destination, &players, &order, &obstacle, &result->names);
    if (!listed)
        commands_fail(result, COMMAND_FAILED, "out of memory");
    else if (players.count == 0 && !move->shared)
        commands_fail_no_session(result, &move->command.target);
    else if (result->count == 0 && obstacle != OBSTACLE_NONE)
        fail_for(result, COMMAND_UNSUPPORTED, spec->name, obstacle);
    else if (result->count == 0 && order.evacuates)
        commands_fail(result, COMMAND_UNSUPPORTED, "the player's own server answers again");
    else if (result->count == 0 && players.count > move->spared)
        commands_fail(result, COMMAND_UNSUPPORTED, "only a DDNet player can be moved");
    session_list_fini(&players);
}

static void conclude(struct control *control, const struct move *move, bool answers)
{
    struct route *destination = relay_route_by_id(control->relay, move->destination_id);
    struct command_result result = { 0 };

    if (answers && destination)
        send_players(control, move, destination, &result);
    else
        commands_fail(&result, COMMAND_UNREACHABLE, "the server of \"%s\" does not answer",
                      move->command.destination);
    finish(control, move, &result);
}

/* Whether it is worth a probe: says what is wrong with a move that could never work. */
static bool check(struct control *control, const struct move *move, struct route *destination,
                  struct command_result *result)
{
    const struct command *command = &move->command;
    struct session_list players = { 0 };
    struct route_info info;

    if (!destination) {
        commands_fail(result, COMMAND_NOT_FOUND, "there is no destination \"%s\"",
                      command->destination);
        return false;
    }
    route_read(destination, &info);
    if (!relay_list_sessions(control->relay, &command->target, &players))
        commands_fail(result, COMMAND_FAILED, "out of memory");
    else if (players.count == 0 && !move->shared)
        commands_fail_no_session(result, &command->target);
    else if (!(game_abilities(info.spec) & ABILITY_DESTINATION))
        commands_fail(result, COMMAND_UNSUPPORTED, "\"%s\" does not lead to a DDNet server",
                      command->destination);
    else if (route_wait(destination))
        commands_fail(result, COMMAND_UNREACHABLE, "\"%s\" is waiting for the network",
                      command->destination);
    else if (info.draining)
        fail_for(result, COMMAND_UNREACHABLE, command->destination, OBSTACLE_DRAINING);
    else if (control->quitting)
        commands_fail(result, COMMAND_FAILED, "midlane is stopping");
    else if (control->move_count == MOVES_MAX)
        commands_fail(result, COMMAND_FAILED, "too many moves are under way");
    session_list_fini(&players);
    route_info_fini(&info);
    return result->status == COMMAND_DONE;
}

void moves_begin(struct control *control, const struct command *command,
                 const struct command_result *begun, command_done *done, void *arg)
{
    struct route *destination = relay_find_route(control->relay, command->destination);
    struct move move = { .command = *command,
                         .shared = begun->shared,
                         .spared = begun->spared,
                         .silent = begun->silent,
                         .players = begun->missed,
                         .done = done,
                         .arg = arg };
    struct command_result result = { 0 };
    struct move *waiting;

    if (!check(control, &move, destination, &result)) {
        finish(control, &move, &result);
        return;
    }
    move.destination_id = route_id(destination);
    move.limit_ns = clock_now_ns() + PROBE_TIMEOUT_NS;
    if (!route_probe(destination)) {
        conclude(control, &move, true);
    } else if ((waiting = malloc(sizeof *waiting))) {
        *waiting = move;
        list_append(&control->moves, &waiting->node);
        control->move_count++;
    } else {
        commands_fail(&result, COMMAND_FAILED, "out of memory");
        finish(control, &move, &result);
    }
}

static void release(struct control *control, struct move *move, bool answers)
{
    list_remove(&move->node);
    control->move_count--;
    conclude(control, move, answers);
    free(move);
}

void moves_on_probe(struct control *control, uint64_t route_id, bool answers)
{
    LIST_EACH_OF (struct move, move, &control->moves, node)
        if (move->destination_id == route_id)
            release(control, move, answers);
}

void moves_expire(struct control *control, bool all)
{
    uint64_t now_ns = all ? NEVER : clock_now_ns();

    LIST_EACH_OF (struct move, move, &control->moves, node)
        if (move->limit_ns <= now_ns)
            release(control, move, false);
}
