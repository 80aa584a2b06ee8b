#include "control/import.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "control/commands.h"
#include "control/core.h"
#include "control/history.h"

#include <stdlib.h>
#include <string.h>

/* A list counts in whole minutes, rounded up, so less than this is not meant to be longer. */
enum { ROUNDING_MS = 60 * 1000 };

static struct sanction ban_of(const struct command *command, const struct listed_ban *listed,
                              int64_t now_ms)
{
    struct sanction ban = { .kind = SANCTION_BAN, .range = listed->range, .at_ms = now_ms };

    ban.until_ms = listed->duration_ms ? now_ms + listed->duration_ms : 0;
    ban.level = command->level;
    memcpy(ban.route, command->target.route, sizeof ban.route);
    memcpy(ban.by, command->by, sizeof ban.by);
    text_copy(ban.reason, sizeof ban.reason,
              listed->reason && *listed->reason ? listed->reason : command->reason);
    return ban;
}

static bool outlasts(const struct sanction *ban, const struct sanction *old)
{
    return sanction_end_ms(ban) - ROUNDING_MS > sanction_end_ms(old);
}

static bool cut_if_banned(struct control *control, const struct session_info *info, int64_t now_ms)
{
    struct selector one = { .session_id = info->id };
    struct sanction ban;
    struct order order = { .kind = ORDER_BAN, .reason = ban.reason, .ban = &ban };

    if (!sanctions_find_for(store_sanctions(control->store), SANCTION_BAN, &info->client.ip,
                            info->route, info->level, now_ms, &ban))
        return false;
    order.level = sanction_level(&ban, now_ms);
    memcpy(one.route, info->route, sizeof one.route);
    return relay_order(control->relay, &one, &order).found > 0 && !info->passing;
}

/* An order for each ban would have the workers walk their sessions as often. Returns those cut. */
static size_t enforce(struct control *control, const struct sanction bans[], size_t count)
{
    struct session_list sessions = { 0 };
    size_t cut = 0;

    if (relay_list_sessions(control->relay, &(struct selector){ 0 }, &sessions)) {
        for (size_t i = 0; i < sessions.count; i++)
            cut += cut_if_banned(control, &sessions.items[i], bans->at_ms);
    } else {
        control->reached = &cut;
        for (size_t i = 0; i < count; i++)
            commands_enforce(control, &bans[i], SANCTION_MADE);
        control->reached = NULL;
    }
    session_list_fini(&sessions);
    return cut;
}

bool import_bans(struct control *control, const struct command *command,
                 const struct ban_list *list, struct import_tally *tally, struct error *err)
{
    struct sanction *bans = calloc_or_error((list->count + 1) * sizeof *bans, err);
    int64_t now_ms = clock_unix_ms();
    size_t count = 0;
    bool ok;

    *tally = (struct import_tally){ 0 };
    for (size_t i = 0; bans && i < list->count; i++) {
        struct sanction ban = ban_of(command, &list->items[i], now_ms);
        const struct sanction *old =
            sanctions_exact(store_sanctions(control->store), ban.kind, &ban.range, ban.route);

        if (!old || sanction_is_over(old, now_ms)) {
            tally->added++;
        } else if (outlasts(&ban, old)) {
            tally->lengthened++;
            ban.names = old->names;
        } else {
            tally->kept++;
            continue;
        }
        bans[count++] = ban;
    }
    control->importing = true;
    ok = bans && store_add_all(control->store, bans, count, err);
    control->importing = false;
    if (ok && count > 0) {
        history_note_command(control, command, &(struct command_result){ .count = count });
        tally->sessions = enforce(control, bans, count);
    }
    free(bans);
    if (ok)
        log_info("bans imported", FIELD_TEXT("by", command->by),
                 FIELD_TEXT("route", command->target.route[0] ? command->target.route : NULL),
                 FIELD_COUNT("added", tally->added), FIELD_COUNT("lengthened", tally->lengthened),
                 FIELD_COUNT("kept", tally->kept), FIELD_COUNT("sessions", tally->sessions));
    else
        log_error("import failed", FIELD_TEXT("by", command->by), FIELD_TEXT("error", err->text));
    return ok;
}
