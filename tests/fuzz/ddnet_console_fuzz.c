/* Any text, as a proxy_ command and as a line from the server's console. */
#include "fuzz.h"

#include "base/text.h"
#include "games/ddnet/rcon/console.h"
#include "moderation/names.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_command(const char *line)
{
    struct ddnet_request request;
    const struct command *command = &request.command;
    struct error err;

    if (!ddnet_command_parse(line, &request, &err)) {
        require(*err.text);
        return;
    }
    /* A kick with no range would take everyone. */
    if (request.type.form.target == AT_IP_OR_NAME)
        require(command->target.has_range == !*command->search);
    else
        require(command->target.has_range == (request.type.form.target != AT_NOBODY));
    require(command->duration_ms >= 0 && request.game_id >= 0);
    require(utf8_valid(command->reason, strlen(command->reason)) && !strchr(command->reason, '\n'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *line = strndup(size ? (const char *)data : "", size);
    struct ddnet_status status;
    char role[RCON_ROLE_NAME_MAX + 1];

    require(line);
    check_command(line);
    if (ddnet_login_parse(line, role))
        require(*role && strcasestr(line, role));
    else
        require(!*role);
    if (ddnet_status_parse(line, &status))
        require(status.game_id <= DDNET_GAME_ID_MAX && strlen(status.name) <= GAME_NAME_MAX);
    free(line);
    return 0;
}
