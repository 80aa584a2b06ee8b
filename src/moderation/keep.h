/* Sanctions and names in saved state. */
#pragma once

#include "base/saved.h"
#include "moderation/names.h"
#include "moderation/sanction.h"

/* As its name. One that is not known here counts as none. */
void level_keep(enum level *level, struct saved *saved, uint32_t number);
void name_list_keep(struct name_list *list, struct saved *saved, uint32_t number);
/* Less its id, which the table works out again. Times go up to `time_ms_max`. */
void sanction_keep(struct sanction *sanction, int64_t time_ms_max, struct saved *saved);

/* Restores into an empty table, after any names_share(). */
void names_keep(struct names *names, struct saved *saved);
/* After that, for each session that has come back; and then the others' names are released. */
void names_confirm(struct names *names, uint64_t session_id);
void names_release_unconfirmed(struct names *names, uint64_t now_ns);
