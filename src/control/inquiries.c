#include "control/inquiries.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "control/core.h"
#include "control/ranks.h"

#include <stdlib.h>
#include <string.h>

enum { INQUIRIES_MAX = 1024, HERE_EVERY_TICKS = 2 };

#define ANSWER_WITHIN_NS (2 * NS_PER_S)
/* A move waits for a probe of its destination first. */
#define MOVE_WITHIN_NS (10 * NS_PER_S)

struct inquiry {
    struct list node;
    struct command command;
    command_done *done;
    void *arg;

    uint64_t question;
    uint64_t limit_ns;
    bool awaited[ROLL_MAX];     /* By place on the roll. */
    bool has_players[ROLL_MAX]; /* As they answered before the command ran. */
    size_t silent;
    struct sighting seen; /* The sum of the answers. */

    /* After the command ran. */
    size_t expected; /* Players on the other instances. */
    struct error failure;
    bool has_result;
    struct command_result result;
};

void inquiries_init(struct inquiries *inquiries)
{
    list_init(&inquiries->before);
    list_init(&inquiries->after);
}

static bool is_answered(const struct inquiry *inquiry)
{
    return !memchr(inquiry->awaited, true, sizeof inquiry->awaited);
}

static void give_up_on(struct inquiry *inquiry, size_t place)
{
    inquiry->silent += inquiry->awaited[place];
    inquiry->awaited[place] = false;
}

static uint64_t new_question(void)
{
    return (random_u64() & QUESTION_MAX) | 1;
}

static bool reaches_all(const struct command *command)
{
    return command_hits_players(command) && !command->target.route[0] &&
           !command->target.session_id;
}

static void ask(struct control *control, struct inquiry *inquiry)
{
    const struct roll *roll = &control->inquiries.roll;
    const struct notice question = { .kind = NOTICE_QUESTION,
                                     .question = new_question(),
                                     .target = inquiry->command.target,
                                     .level = inquiry->command.level };
    bool asked = !control->quitting && store_notify(control->store, &question);
    struct store_state store;

    inquiry->question = question.question;
    inquiry->limit_ns = clock_now_ns() + ANSWER_WITHIN_NS;
    for (size_t place = 0; place < ROLL_MAX; place++) {
        inquiry->awaited[place] = roll->entries[place].run != 0;
        if (!asked || roll->entries[place].late)
            give_up_on(inquiry, place);
    }
    /* Cut off from the bus, there is no knowing who is on it. */
    store_read_state(control->store, &store);
    if (!asked && store.uses_nats)
        inquiry->silent = MAX(inquiry->silent, 1);
}

static void run(struct control *control, struct inquiry *inquiry)
{
    struct command command = inquiry->command;
    struct sighting seen = inquiry->seen;

    list_remove(&inquiry->node);
    if (!command_is_shared(&command) || seen.count == 0 || control->quitting) {
        commands_run(control, &command, &seen, inquiry->silent, inquiry->done, inquiry->arg);
        control->inquiries.count--;
        free(inquiry);
        return;
    }
    inquiry->question = command.question = new_question();
    inquiry->limit_ns =
        clock_now_ns() + (command.kind == COMMAND_MOVE ? MOVE_WITHIN_NS : ANSWER_WITHIN_NS);
    memcpy(inquiry->awaited, inquiry->has_players, sizeof inquiry->awaited);
    inquiry->expected = seen.count;
    inquiry->seen = (struct sighting){ 0 };
    list_append(&control->inquiries.after, &inquiry->node);
    commands_run(control, &command, &seen, 0, inquiry->done, inquiry->arg);
}

static void conclude(struct control *control, struct inquiry *inquiry)
{
    struct command_result *result = &inquiry->result;
    size_t reached = inquiry->seen.count;

    if (result->shared) {
        result->count += reached;
        result->elsewhere = reached;
        result->missed += inquiry->expected - MIN(reached, inquiry->expected);
        result->silent = inquiry->silent;
        name_list_add_all(&result->names, &inquiry->seen.names);
    }
    if (reached > 0)
        result->status = COMMAND_DONE;
    else if (result->status == COMMAND_DONE && result->count == 0 && *inquiry->failure.text)
        commands_fail(result, COMMAND_UNSUPPORTED, "on the player's instance: %s",
                      inquiry->failure.text);
    list_remove(&inquiry->node);
    control->inquiries.count--;
    commands_finish(control, &inquiry->command, result, inquiry->done, inquiry->arg);
    free(inquiry);
}

static void proceed(struct control *control)
{
    LIST_EACH_OF (struct inquiry, inquiry, &control->inquiries.before, node) {
        if (!is_answered(inquiry))
            break;
        run(control, inquiry);
    }
    LIST_EACH_OF (struct inquiry, inquiry, &control->inquiries.after, node)
        if (inquiry->has_result && is_answered(inquiry))
            conclude(control, inquiry);
}

bool inquiries_hold_command(struct control *control, const struct command *command,
                            command_done *done, void *arg)
{
    struct inquiries *inquiries = &control->inquiries;
    /* An unmute must not overtake the mute that was typed before it. */
    bool queues = command->origin[0] && !list_empty(&inquiries->before);
    struct command_result failure = { 0 };
    struct inquiry *inquiry;

    if (!reaches_all(command) && !queues)
        return false;
    inquiry = inquiries->count < INQUIRIES_MAX ? calloc(1, sizeof *inquiry) : NULL;
    if (!inquiry) {
        commands_fail(&failure, COMMAND_FAILED, "too many commands wait for other instances");
        commands_finish(control, command, &failure, done, arg);
        return true;
    }
    *inquiry = (struct inquiry){ .command = *command, .done = done, .arg = arg };
    list_append(&inquiries->before, &inquiry->node);
    inquiries->count++;
    if (reaches_all(command))
        ask(control, inquiry);
    proceed(control);
    return true;
}

static struct inquiry *find(struct list *list, uint64_t question)
{
    LIST_EACH_OF (struct inquiry, inquiry, list, node)
        if (inquiry->question == question)
            return inquiry;
    return NULL;
}

bool inquiries_hold_result(struct control *control, const struct command *command,
                           const struct command_result *result)
{
    struct inquiry *inquiry =
        command->relayed ? NULL : find(&control->inquiries.after, command->question);

    if (!inquiry)
        return false;
    inquiry->result = *result;
    inquiry->has_result = true;
    if (!result->shared || is_answered(inquiry))
        conclude(control, inquiry);
    return true;
}

void inquiries_report(struct control *control, const struct command *command,
                      const struct command_result *result)
{
    struct notice answer = { .kind = NOTICE_ANSWER,
                             .question = command->question,
                             .sighting = { result->count, result->names } };

    if (!command->relayed || !command->question)
        return;
    if (result->status != COMMAND_DONE)
        text_copy(answer.failure, sizeof answer.failure, result->error.text);
    store_notify(control->store, &answer);
}

static void answer(struct control *control, const struct notice *question)
{
    const struct command command = { .target = question->target, .level = question->level };
    struct notice notice = { .kind = NOTICE_ANSWER, .question = question->question };

    if (ranks_look(control, &command, &notice.sighting))
        store_notify(control->store, &notice);
}

static void take_answer(struct inquiries *inquiries, const struct notice *notice, size_t place)
{
    struct inquiry *inquiry = find(&inquiries->before, notice->question);

    inquiry = inquiry ? inquiry : find(&inquiries->after, notice->question);
    if (!inquiry)
        return;
    ranks_merge(&inquiry->seen, &notice->sighting);
    if (*notice->failure)
        error_set(&inquiry->failure, "%s", notice->failure);
    if (place < ROLL_MAX) {
        inquiry->awaited[place] = false;
        inquiry->has_players[place] = notice->sighting.count > 0;
    }
}

static void strike_off(struct inquiries *inquiries, size_t place)
{
    LIST_EACH_OF (struct inquiry, inquiry, &inquiries->before, node)
        inquiry->awaited[place] = inquiry->has_players[place] = false;
    LIST_EACH_OF (struct inquiry, inquiry, &inquiries->after, node)
        give_up_on(inquiry, place);
    inquiries->roll.entries[place] = (struct roll_entry){ 0 };
}

void inquiries_take_notice(struct control *control, const struct notice *notice)
{
    struct inquiries *inquiries = &control->inquiries;
    size_t place;

    /* A newcomer learns of the rest at once. */
    if (notice->kind != NOTICE_GONE && roll_hear(&inquiries->roll, notice->run, clock_now_ns()) &&
        !control->quitting)
        store_notify(control->store, &(struct notice){ NOTICE_HERE });
    place = roll_find(&inquiries->roll, notice->run);
    if (notice->kind == NOTICE_GONE && place < ROLL_MAX)
        strike_off(inquiries, place);
    else if (notice->kind == NOTICE_QUESTION && !control->quitting)
        answer(control, notice);
    else if (notice->kind == NOTICE_ANSWER)
        take_answer(inquiries, notice, place);
    proceed(control);
}

static void expire(struct roll *roll, struct list *list, uint64_t now_ns)
{
    LIST_EACH_OF (struct inquiry, inquiry, list, node) {
        for (size_t place = 0; inquiry->limit_ns <= now_ns && place < ROLL_MAX; place++) {
            roll->entries[place].late |= inquiry->awaited[place];
            give_up_on(inquiry, place);
        }
    }
}

static void go_on(struct control *control, uint64_t now_ns)
{
    struct inquiries *inquiries = &control->inquiries;

    expire(&inquiries->roll, &inquiries->before, now_ns);
    expire(&inquiries->roll, &inquiries->after, now_ns);
    proceed(control);
}

void inquiries_tick(struct control *control)
{
    struct inquiries *inquiries = &control->inquiries;
    uint64_t now_ns = clock_now_ns();

    if (control->ticks % HERE_EVERY_TICKS == 0)
        store_notify(control->store, &(struct notice){ NOTICE_HERE });
    for (size_t place; (place = roll_find_lapsed(&inquiries->roll, now_ns)) < ROLL_MAX;)
        strike_off(inquiries, place);
    go_on(control, now_ns);
}

void inquiries_cut_short(struct control *control)
{
    go_on(control, NEVER);
}

void inquiries_stop(struct control *control)
{
    inquiries_cut_short(control);
    store_notify(control->store, &(struct notice){ NOTICE_GONE });
}
