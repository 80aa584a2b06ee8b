#include "games/ddnet/rcon/login.h"

#include "games/ddnet/rcon/roles.h"

#include <string.h>

/*
 * The server's answer does not name the login, and it ignores some attempts without a word. So an
 * answer confirms a name only if every attempt that it could be meant for gave that name.
 */
void ddnet_login_see_attempt(struct ddnet_staff *staff, const struct ddnet_message *message)
{
    struct ddnet_value user;
    char name[LOGIN_MAX + 1] = "";

    /* The server reads a control character as a blank. */
    if (ddnet_message_field(message, "user", &user) && user.len <= LOGIN_MAX)
        for (size_t i = 0; i < user.len; i++)
            name[i] = (char)MAX(user.bytes[i], ' ');
    if (staff->attempts++ == 0)
        memcpy(staff->tried, name, sizeof name);
    else if (strcmp(staff->tried, name) != 0)
        staff->tried[0] = 0;
}

void ddnet_login_see_line(struct ddnet_staff *staff, const char *line)
{
    static const char refusal[] = "Wrong password";

    if (staff->attempts > 0 && strncmp(line, refusal, strlen(refusal)) == 0)
        staff->attempts--;
}

void ddnet_login_confirm(struct ddnet_staff *staff)
{
    staff->key[0] = 0;
    if (staff->attempts == 0)
        return;
    staff->attempts--;
    memcpy(staff->key, staff->tried, sizeof staff->key);
}

void ddnet_login_rank(struct ddnet_staff *staff, const struct route_spec *spec)
{
    const struct ddnet_settings *settings = ddnet_settings_of(spec);

    staff->level = ddnet_roles_level(&settings->rcon_roles, staff->role);
    staff->level_is_local = settings->rcon_scope != RCON_SCOPE_ALL;
    if (settings->rcon_scope == RCON_SCOPE_NONE)
        staff->level = LEVEL_NONE;
}

enum level ddnet_login_level(const struct ddnet_staff *staff)
{
    return staff->login == DDNET_LOGGED_IN ? staff->level : LEVEL_NONE;
}

void ddnet_login_keep(struct ddnet_staff *staff, struct saved *saved, const struct route_spec *spec,
                      bool for_crash)
{
    SAVED_UP_TO(saved, 1, staff->login, DDNET_LOGGED_IN);
    saved_text(saved, 2, staff->role, sizeof staff->role);
    saved_text(saved, 3, staff->key, sizeof staff->key);
    SAVED_UNSIGNED(saved, 4, staff->attempts);
    SAVED_UNSIGNED(saved, 5, staff->logins);
    SAVED_UNSIGNED(saved, 6, staff->offered);
    if (!for_crash) {
        saved_text(saved, 7, staff->tried, sizeof staff->tried);
        SAVED_UNSIGNED(saved, 8, staff->commands.full_at_ns);
    }
    if (saved->restoring)
        ddnet_login_rank(staff, spec);
}
