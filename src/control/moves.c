/* Moving players to another route, once its server has shown that it answers. */
#include "control/core.h"

#include "base/clock.h"

#include <stdlib.h>

enum { MOVES_MAX = 4096 };
/* A probe gives up sooner by itself; this is for when its result was dropped. */
#define PROBE_PATIENCE_NS (8 * NS_PER_S)

struct move {
    struct list node;
    struct command command;
    bool shared;
    uint64_t destination_id;
    uint64_t limit_ns;
    command_done *done;
    void *arg;
};

static void finish(const struct move *move, struct command_result *result)
{
    result->shared = move->shared;
    commands_log(&move->command, result);
    if (move->done)
        move->done(move->arg, &move->command, result);
}

static void send_players(struct control *control, const struct move *move,
                         const struct route *destination, struct command_result *result)
{
    const struct route_spec *spec = route_spec_of(destination);
    const struct order order = {
        .kind = ORDER_MOVE,
        .reason = move->command.reason,
        .destination = spec->name,
        .port = spec->ddnet.public_port ? spec->ddnet.public_port : route_listen(destination).port,
    };
    struct order_tally tally = relay_order(control->relay, &move->command.target, &order);

    result->count = tally.obeyed;
    if (tally.found == 0 && !move->shared)
        commands_fail_no_session(result, &move->command.target);
    else if (tally.found > 0 && tally.obeyed == 0)
        commands_fail(result, COMMAND_UNSUPPORTED, "only a DDNet 0.6 player can be moved");
}

static void conclude(struct control *control, const struct move *move, bool answers)
{
    const struct route *destination = relay_route_by_id(control->relay, move->destination_id);
    struct command_result result = { 0 };

    if (answers && destination)
        send_players(control, move, destination, &result);
    else
        commands_fail(&result, COMMAND_UNREACHABLE, "the server of \"%s\" does not answer",
                      move->command.destination);
    finish(move, &result);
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
    relay_list_sessions(control->relay, &command->target, &players);
    if (players.count == 0 && !move->shared)
        commands_fail_no_session(result, &command->target);
    else if (info.draining)
        commands_fail(result, COMMAND_UNREACHABLE, "\"%s\" takes no new players",
                      command->destination);
    else if (control->move_count == MOVES_MAX || control->quitting)
        commands_fail(result, COMMAND_FAILED, "too many moves are under way");
    session_list_fini(&players);
    route_info_fini(&info);
    return result->status == COMMAND_DONE;
}

void moves_begin(struct control *control, const struct command *command, bool shared,
                 command_done *done, void *arg)
{
    struct route *destination = relay_find_route(control->relay, command->destination);
    struct move move = { .command = *command, .shared = shared, .done = done, .arg = arg };
    struct command_result result = { 0 };
    struct move *waiting;

    if (!check(control, &move, destination, &result)) {
        finish(&move, &result);
        return;
    }
    move.destination_id = route_id(destination);
    move.limit_ns = clock_now_ns() + PROBE_PATIENCE_NS;
    if (!route_probe(destination)) {
        conclude(control, &move, true);
    } else if ((waiting = malloc(sizeof *waiting))) {
        *waiting = move;
        list_append(&control->moves, &waiting->node);
        control->move_count++;
    } else {
        commands_fail(&result, COMMAND_FAILED, "out of memory");
        finish(&move, &result);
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
    LIST_EACH (node, &control->moves)
        if (CONTAINER_OF(node, struct move, node)->destination_id == route_id)
            release(control, CONTAINER_OF(node, struct move, node), answers);
}

void moves_expire(struct control *control, bool all)
{
    uint64_t now_ns = all ? NEVER : clock_now_ns();

    LIST_EACH (node, &control->moves)
        if (CONTAINER_OF(node, struct move, node)->limit_ns <= now_ns)
            release(control, CONTAINER_OF(node, struct move, node), false);
}
