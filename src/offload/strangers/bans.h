/* The kernel's copy of the bans. It may lack some that are in force, but holds none that is not. */
#pragma once

#include "moderation/sanction.h"
#include "offload/kernel/screen_maps.h"

/* For the control thread. A zeroed one copies nothing until it is started. */
struct ban_copy {
    struct screen_maps *maps;
    struct sanction_cursor cursor;
    size_t allowance; /* How many more it copies in this round. */
    bool has_warned;
};

/* Copies the next few thousand. The first call starts it. */
void ban_copy_continue(struct ban_copy *copy, struct screen_maps *maps, struct sanctions *table);
void ban_copy_fini(struct ban_copy *copy);
/* After a sanction was made or has ended. */
void ban_copy_follow(struct ban_copy *copy, const struct sanction *sanction, bool is_in_force);
/* What stands for a route's name in a struct ban_key. */
uint64_t ban_scope_of(const char *route);
