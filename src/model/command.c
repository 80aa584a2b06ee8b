#include "model/command.h"

const char *command_name(enum command_kind kind)
{
    static const char *const names[] = {
        [COMMAND_SESSIONS] = "sessions", [COMMAND_SANCTIONS] = "sanctions",
        [COMMAND_KICK] = "kick",         [COMMAND_MOVE] = "move",
        [COMMAND_BAN] = "ban",           [COMMAND_UNBAN] = "unban",
        [COMMAND_MUTE] = "mute",         [COMMAND_UNMUTE] = "unmute",
        [COMMAND_SET_LINK] = "set link", [COMMAND_RESTORE_LINK] = "restore link",
    };

    return names[kind];
}
