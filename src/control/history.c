#include "control/history.h"

#include "control/commands.h"
#include "control/core.h"
#include "store/history.h"

#include <stdlib.h>
#include <string.h>

static bool is_kept(const struct command *command)
{
    /* A portal or a fallback: that is travel, which nobody ordered. */
    bool is_travel =
        command->kind == COMMAND_MOVE && command->target.session_id && command->level == LEVEL_NONE;

    /* The instance that asks keeps the whole outcome. One of an older release does not ask. */
    return history_keeps(command->kind) && !is_travel && !(command->relayed && command->question);
}

void history_prepare_command(struct control *control, struct command *command)
{
    struct session_list list = { 0 };

    if (!command->target.session_id || !is_kept(command) || !store_history(control->store))
        return;
    if (relay_list_sessions(control->relay, &command->target, &list) && list.count == 1) {
        command->found.has_range = true;
        command->found.range = span_of_ip(&list.items[0].client.ip);
        memcpy(command->found.route, list.items[0].route, sizeof command->found.route);
    }
    session_list_fini(&list);
}

static enum history_share share_of(const struct command *command)
{
    bool is_from_api = command->caller.port != 0;

    if (command->level == LEVEL_RULE)
        return SHARE_RULES;
    return command->target.route[0] && !is_from_api ? SHARE_ROUTES : SHARE_STAFF;
}

void history_note_command(struct control *control, const struct command *command,
                          const struct command_result *result)
{
    const struct selector *target = command->found.has_range ? &command->found : &command->target;
    bool lasts = command_types[command->kind].takes & TAKES_DURATION;
    struct history_entry entry;

    if (result->status != COMMAND_DONE || !is_kept(command) ||
        (!lasts && result->count == 0 && result->silent == 0))
        return;
    entry = (struct history_entry){
        .facts = { .share = share_of(command),
                   .action = command->kind,
                   .level = command->level,
                   .has_target = target->has_range,
                   .target = target->range,
                   .until_ms = lasts ? result->sanction.until_ms : 0,
                   .count = (int64_t)result->count },
        /* A lift reaches nobody, and is about those whom the sanction hit. */
        .names = name_list_next(&result->names, NULL) ? result->names : result->sanction.names,
    };
    memcpy(entry.route, target->route, sizeof entry.route);
    memcpy(entry.destination, command->destination, sizeof entry.destination);
    memcpy(entry.reason, command->reason, sizeof entry.reason);
    memcpy(entry.by, command->by, sizeof entry.by);
    memcpy(entry.login, command->login, sizeof entry.login);
    store_add_history(control->store, &entry);
}

void history_run_search(struct control *control, const struct command *command,
                        struct command_result *result)
{
    const struct history *history = store_history(control->store);
    const struct selector *target = &command->target;
    /* Another instance's route of the same name is another route. */
    const struct history_search search = {
        .has_target = target->has_range,
        .target = target->range,
        .name = target->has_range ? NULL : command->search,
        .route = target->route[0] ? target->route : NULL,
        .instance = target->route[0] ? control->config->instance : NULL,
    };

    if (!history)
        commands_fail(result, COMMAND_UNSUPPORTED, NO_HISTORY_TEXT);
    else if (!(result->history = calloc(HISTORY_SHOWN_MAX, sizeof *result->history)))
        commands_fail(result, COMMAND_FAILED, "out of memory");
    else
        result->count = history_search(history, &search, result->history, HISTORY_SHOWN_MAX);
}
