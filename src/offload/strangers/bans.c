#include "offload/strangers/bans.h"

#include "base/log.h"
#include "base/random.h"

#include <errno.h>
#include <string.h>

/* Each is a system call, and the control thread has other work. */
enum { BANS_PER_ROUND = 16384 };

_Static_assert((int)SCREEN_BANS_MAX >= SANCTIONS_MAX, "the kernel has room for every ban");

uint64_t ban_scope_of(const char *route)
{
    uint64_t scope = 0;

    for (; *route; route++)
        scope = random_mix(scope, (uint8_t)*route) | 1;
    return scope;
}

static struct ban_key key_of(const struct sanction *ban)
{
    struct ban_key key = { BAN_KEY_FIXED_BITS + (__u32)ban->range.bits, ip_is_v4(&ban->range.ip),
                           ban_scope_of(ban->route) };

    memcpy(key.ip, &ban->range.ip, sizeof key.ip);
    return key;
}

static void put(struct ban_copy *copy, const struct sanction *ban)
{
    struct ban_key key = key_of(ban);

    if (screen_maps_put_ban(copy->maps, &key, (__u64)sanction_end_ms(ban)))
        return;
    if (!copy->has_warned)
        log_warn("some bans are enforced in user space only", FIELD_TEXT("error", strerror(errno)));
    copy->has_warned = true;
    /* The one that it replaces may have been longer. */
    screen_maps_remove_ban(copy->maps, &key);
}

static void catch_up(struct ban_copy *copy)
{
    const struct sanction *next;

    for (; copy->allowance > 0 && (next = sanction_cursor_next(&copy->cursor)); copy->allowance--)
        if (next->kind == SANCTION_BAN)
            put(copy, next);
}

void ban_copy_continue(struct ban_copy *copy, struct screen_maps *maps, struct sanctions *table)
{
    if (!copy->maps)
        sanction_cursor_init(&copy->cursor, table);
    copy->maps = maps;
    copy->allowance = BANS_PER_ROUND;
    catch_up(copy);
}

void ban_copy_fini(struct ban_copy *copy)
{
    if (copy->maps)
        sanction_cursor_fini(&copy->cursor);
}

void ban_copy_follow(struct ban_copy *copy, const struct sanction *sanction, bool is_in_force)
{
    struct ban_key key;

    if (!copy->maps || sanction->kind != SANCTION_BAN)
        return;
    catch_up(copy);
    key = key_of(sanction);
    /* A new one that has to wait its turn may replace a longer one. */
    if (!is_in_force || copy->allowance == 0)
        screen_maps_remove_ban(copy->maps, &key);
}
