#include "control/commands.h"

#include "base/clock.h"
#include "base/log.h"
#include "control/core.h"
#include "control/history.h"
#include "control/moves.h"
#include "control/ranks.h"
#include "control/route_news.h"
#include "control/search.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void commands_fail_no_session(struct command_result *result, const struct selector *target)
{
    if (target->session_id)
        commands_fail(result, COMMAND_NOT_FOUND, "there is no session %" PRIu64,
                      target->session_id);
    else
        commands_fail(result, COMMAND_NOT_FOUND, "nobody is connected%s%s",
                      target->has_range ? " from " : "",
                      target->has_range ? span_text(&target->range).text : "");
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

static void log_command(const struct command *command, const struct command_result *result)
{
    const struct selector *target = &command->target;
    bool done = result->status == COMMAND_DONE;
    bool has_end = done && command->duration_ms && result->sanction.until_ms;
    char session[24] = "";
    char message[32];

    if (target->session_id)
        snprintf(session, sizeof session, "%" PRIu64, target->session_id);
    snprintf(message, sizeof message, "%s%s", command_types[command->kind].name,
             done ? "" : " failed");
    log_at(result->status == COMMAND_FAILED ? LOG_ERROR : LOG_INFO, message,
           FIELD_TEXT("by", unless_empty(command->by)),
           FIELD_TEXT("login", unless_empty(command->login)),
           FIELD_TEXT("ip", target->has_range ? span_text(&target->range).text : NULL),
           FIELD_TEXT("session", unless_empty(session)),
           FIELD_TEXT("route", unless_empty(target->route)),
           FIELD_TEXT("destination", unless_empty(command->destination)),
           FIELD_TEXT("until", has_end ? time_text(result->sanction.until_ms).text : NULL),
           FIELD_TEXT("up",
                      command->link.changes[UP] ? link_spec_text(command->link.netem[UP]) : NULL),
           FIELD_TEXT("down", command->link.changes[DOWN]
                                  ? link_spec_text(command->link.netem[DOWN])
                                  : NULL),
           FIELD_TEXT("reason", unless_empty(command->reason)),
           done ? FIELD_COUNT("count", result->count) : FIELD_TEXT("error", result->error.text));
}

void commands_enforce(struct control *control, const struct sanction *sanction,
                      enum sanction_change change)
{
    static const char *const changes[] = {
        [SANCTION_MADE] = "sanction received",
        [SANCTION_LIFTED] = "sanction lifted",
        [SANCTION_EXPIRED] = "sanction expired",
    };
    struct selector covered = { .has_range = true, .range = span_of_cidr(&sanction->range) };
    struct order order = { .kind = ORDER_CHECK_MUTE,
                           .reason = sanction->reason,
                           .level = sanction_level(sanction, clock_unix_ms()) };
    size_t found = 0;

    memcpy(covered.route, sanction->route, sizeof covered.route);
    if (sanction->kind == SANCTION_BAN) {
        order.kind = ORDER_BAN;
        order.ban = sanction;
    }
    if (sanction->kind == SANCTION_MUTE || change == SANCTION_MADE)
        found = relay_order(control->relay, &covered, &order).found;
    if (control->reached)
        *control->reached += found;
    else
        log_info(changes[change], FIELD_TEXT("kind", sanction_kind_name(sanction->kind)),
                 FIELD_TEXT("ip", cidr_text(&sanction->range).text),
                 FIELD_TEXT("route", unless_empty(sanction->route)),
                 FIELD_TEXT("by", unless_empty(sanction->by)), FIELD_COUNT("sessions", found));
}

static void list_sessions(struct control *control, const struct command *command,
                          struct command_result *result)
{
    if (!relay_list_sessions(control->relay, &command->target, &result->sessions))
        commands_fail(result, COMMAND_FAILED, "out of memory");
    result->count = result->sessions.count;
}

static void kick(struct control *control, const struct command *command,
                 struct command_result *result)
{
    const struct order order = { .kind = ORDER_KICK,
                                 .reason = command->reason,
                                 .level = command->level };

    result->count = relay_order(control->relay, &command->target, &order).found;
    if (result->count == 0 && !result->shared)
        commands_fail_no_session(result, &command->target);
}

static enum sanction_kind kind_of(const struct command *command)
{
    return command->kind == COMMAND_BAN || command->kind == COMMAND_UNBAN ? SANCTION_BAN
                                                                          : SANCTION_MUTE;
}

static void impose(struct control *control, const struct command *command,
                   struct command_result *result)
{
    struct sanction *sanction = &result->sanction;

    sanction->kind = kind_of(command);
    memcpy(sanction->route, command->target.route, sizeof sanction->route);
    memcpy(sanction->reason, command->reason, sizeof sanction->reason);
    memcpy(sanction->by, command->by, sizeof sanction->by);
    memcpy(sanction->login, command->login, sizeof sanction->login);
    sanction->level = command->level;
    sanction->at_ms = clock_unix_ms();
    sanction->until_ms = command->duration_ms ? sanction->at_ms + command->duration_ms : 0;
    sanction->names = result->names;
    if (!ranks_allow_replacing(store_sanctions(control->store), &command->target.range, result))
        return;
    /* Whoever is banned is not here to be named when the ban is changed. */
    if (!name_list_next(&sanction->names, NULL))
        sanction->names = result->replaced.names;
    result->count = result->elsewhere;
    control->reached = &result->count;
    if (!store_add_span(control->store, sanction, &command->target.range, &result->error))
        result->status = COMMAND_FAILED;
    control->reached = NULL;
}

/* Adds those on exactly this CIDR to `found`, unless it is NULL. Returns how many there are. */
static size_t find_on_part(const struct sanctions *table, const struct command *command,
                           const struct cidr *part, int64_t now_ms, struct sanction *found)
{
    const char *route = command->target.route;
    size_t count = 0;

    for (const struct sanction *s = sanctions_on_range(table, kind_of(command), part); s;
         s = sanctions_on_other_route(s)) {
        if ((route[0] && strcmp(s->route, route) != 0) || sanction_is_over(s, now_ms))
            continue;
        if (found)
            found[count] = *s;
        count++;
    }
    return count;
}

/* Refuses a range of which a part would stay under a sanction that is not the range's own. */
static bool check_part(struct sanctions *table, const struct command *command,
                       const struct cidr *part, struct command_result *result)
{
    const struct selector *target = &command->target;
    const char *kind = sanction_kind_name(kind_of(command));
    struct sanction wider;

    if (find_on_part(table, command, part, clock_unix_ms(), NULL) > 0 ||
        !sanctions_find(table, kind_of(command), &part->ip, target->route, clock_unix_ms(), &wider))
        return true;
    return commands_fail(result, COMMAND_NOT_FOUND,
                         "%s has no %s of its own; the %s%s on %s covers it", cidr_text(part).text,
                         kind, target->route[0] && !wider.route[0] ? "global " : "", kind,
                         cidr_text(&wider.range).text);
}

/* Copies of all that the command lifts, for the caller to free. NULL fails the result. */
static struct sanction *find_to_lift(struct control *control, const struct command *command,
                                     size_t *count, struct command_result *result)
{
    struct sanctions *table = store_sanctions(control->store);
    const struct sanction *named = sanctions_by_id(table, command->sanction_id);
    struct cidr parts[SPAN_CIDRS_MAX];
    size_t part_count = command->sanction_id ? 0 : span_split(&command->target.range, parts);
    int64_t now_ms = clock_unix_ms();
    size_t most = named && !sanction_is_over(named, now_ms);
    struct sanction *found = NULL;

    for (size_t i = 0; i < part_count; i++) {
        if (!check_part(table, command, &parts[i], result))
            return NULL;
        most += find_on_part(table, command, &parts[i], now_ms, NULL);
    }
    if (most == 0 && command->sanction_id)
        commands_fail(result, COMMAND_NOT_FOUND, "there is no sanction %" PRIu64,
                      command->sanction_id);
    else if (most == 0)
        commands_fail(result, COMMAND_NOT_FOUND, "there is no %s on %s",
                      sanction_kind_name(kind_of(command)), span_text(&command->target.range).text);
    else if (!(found = calloc(most, sizeof *found)))
        commands_fail(result, COMMAND_FAILED, "out of memory");
    else if (named)
        found[(*count)++] = *named;
    for (size_t i = 0; found && i < part_count; i++)
        *count += find_on_part(table, command, &parts[i], now_ms, &found[*count]);
    return found;
}

static void lift(struct control *control, const struct command *command,
                 struct command_result *result)
{
    size_t count = 0;
    struct sanction *found = find_to_lift(control, command, &count, result);
    size_t sessions = 0;
    struct sanction other;

    if (!found || !ranks_allow_lifting(command, found, &count, result)) {
        free(found);
        return;
    }
    result->sanction = found[0];
    control->reached = &sessions;
    if (store_lift_all(control->store, found, count, &result->error))
        result->count = count;
    else
        result->status = COMMAND_FAILED;
    control->reached = NULL;
    result->still_covered =
        sanctions_find(store_sanctions(control->store), found[0].kind, &found[0].range.ip,
                       found[0].route, clock_unix_ms(), &other);
    free(found);
}

static struct route *target_route(struct control *control, const struct command *command,
                                  struct command_result *result)
{
    struct route *route = relay_find_route(control->relay, command->target.route);

    if (!route)
        commands_fail(result, COMMAND_NOT_FOUND, "there is no route \"%s\"", command->target.route);
    return route;
}

static void set_link(struct control *control, const struct command *command,
                     struct command_result *result)
{
    const struct link_change *change = command->kind == COMMAND_SET_LINK ? &command->link : NULL;
    const struct selector *target = &command->target;
    struct route *route;

    result->count = 1;
    if (target->session_id) {
        if (!relay_set_session_link(control->relay, target->session_id, change))
            commands_fail_no_session(result, target);
        else
            link_specs_warn(command->link.netem, NULL, 0);
    } else if ((route = target_route(control, command, result))) {
        route_set_link(route, change);
        route_news_link(route);
    }
}

static void rebind(struct control *control, const struct command *command,
                   struct command_result *result)
{
    struct order_tally tally = relay_rebind(control->relay, &command->target, command->rebind);

    result->count = tally.obeyed;
    if (tally.found == 0)
        commands_fail_no_session(result, &command->target);
    else if (tally.obeyed == 0)
        commands_fail(result, COMMAND_UNSUPPORTED, "%s",
                      command->rebind == REBIND_ADDRESS
                          ? "the session has no other address to move to (it needs a route with "
                            "a source pool that has one free)"
                          : "the session has no other port to move to");
}

static void set_draining(struct control *control, const struct command *command,
                         struct command_result *result)
{
    struct route *route = target_route(control, command, result);
    bool draining = command->kind == COMMAND_DRAIN;

    if (!route)
        return;
    route_set_draining(route, draining);
    log_info(draining ? "draining" : "no longer draining",
             FIELD_TEXT("route", command->target.route), FIELD_ADDR("caller", &command->caller));
}

static const struct {
    void (*run)(struct control *, const struct command *, struct command_result *);
    bool unlogged; /* It only reads, or has a log line of its own. */
} handlers[COMMAND_KINDS] = {
    [COMMAND_SESSIONS] = { list_sessions, true },
    [COMMAND_FIND] = { search_players, true },
    [COMMAND_SANCTIONS] = { search_sanctions, true },
    [COMMAND_HISTORY] = { history_run_search, true },
    [COMMAND_KICK] = { kick },
    [COMMAND_BAN] = { impose },
    [COMMAND_UNBAN] = { lift },
    [COMMAND_MUTE] = { impose },
    [COMMAND_UNMUTE] = { lift },
    [COMMAND_SET_LINK] = { set_link },
    [COMMAND_RESTORE_LINK] = { set_link },
    [COMMAND_REBIND] = { rebind },
    [COMMAND_DRAIN] = { set_draining, true },
    [COMMAND_UNDRAIN] = { set_draining, true },
};

void commands_finish(struct control *control, const struct command *command,
                     const struct command_result *result, command_done *done, void *arg)
{
    if (inquiries_hold_result(control, command, result))
        return;
    inquiries_report(control, command, result);
    history_note_command(control, command, result);
    if (!handlers[command->kind].unlogged)
        log_command(command, result);
    if (done)
        done(arg, command, result);
}

/* Notes whom the command is about to hit. False if it must not. */
static bool take_aim(struct control *control, const struct command *command,
                     const struct sighting *elsewhere, struct command_result *result)
{
    bool imposes = command->kind == COMMAND_BAN || command->kind == COMMAND_MUTE;
    struct sighting seen = { 0 };

    if (!command_hits_players(command))
        return true;
    if (!ranks_look(control, command, &seen))
        return commands_fail(result, COMMAND_FAILED, "out of memory");
    if (command->kind == COMMAND_MOVE)
        result->missed = seen.count; /* Until they are sent. */
    result->names = seen.names;
    ranks_merge(&seen, elsewhere);
    result->spared = seen.spared;
    /* A sanction holds there for sure; of a kick or move, the others tell afterwards. */
    if (imposes) {
        result->names = seen.names;
        result->elsewhere = elsewhere->count;
    }
    return ranks_allow_hitting(command, &seen, result);
}

static bool share(struct control *control, const struct command *command)
{
    return !command->relayed && command_is_shared(command) &&
           (!(command_types[command->kind].takes & TAKES_DESTINATION) ||
            relay_find_route(control->relay, command->destination)) &&
           store_share(control->store, command);
}

void commands_run(struct control *control, const struct command *command,
                  const struct sighting *elsewhere, size_t silent, command_done *done, void *arg)
{
    struct command_result result = { .silent = silent };

    if (take_aim(control, command, elsewhere, &result)) {
        result.shared = share(control, command);
        if (command->kind == COMMAND_MOVE) {
            moves_begin(control, command, &result, done, arg);
            return;
        }
        handlers[command->kind].run(control, command, &result);
    }
    commands_finish(control, command, &result, done, arg);
    session_list_fini(&result.sessions);
    free(result.sanctions);
    free(result.history);
    free(result.found);
}

void commands_submit(struct control *control, const struct command *command, command_done *done,
                     void *arg)
{
    struct command prepared = *command;

    history_prepare_command(control, &prepared);
    if (!inquiries_hold_command(control, &prepared, done, arg))
        commands_run(control, &prepared, &(struct sighting){ 0 }, 0, done, arg);
}

void commands_take_shared(struct control *control, const struct command *command)
{
    /* Most instances have neither the player nor the destination, and nothing to say about it. */
    struct session_list players = { 0 };

    if (!relay_list_sessions(control->relay, &command->target, &players) || players.count > 0)
        commands_run(control, command, &(struct sighting){ 0 }, 0, NULL, NULL);
    else
        inquiries_report(control, command, &(struct command_result){ 0 });
    session_list_fini(&players);
}
