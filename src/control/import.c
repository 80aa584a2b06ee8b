#include "control/import.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "control/core.h"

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
    control->reached = &tally->sessions;
    ok = bans && store_add_all(control->store, bans, count, err);
    control->reached = NULL;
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
