#include "services/admin/players.h"

#include "base/json.h"
#include "control/commands.h"
#include "services/admin/commands.h"
#include "services/admin/lookup.h"

static json_t *player_json(const struct found_player *player)
{
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "name", json_text(player->name), "instance",
                     json_text(player->instance), "route",
                     json_text(player->route[0] ? player->route : NULL), "client",
                     json_addr(&player->client), "session",
                     player->session_id ? json_count(player->session_id) : json_null());
}

static void on_done(void *call, const struct command *command, const struct command_result *result)
{
    json_t *players;

    (void)command;
    if (!admin_succeeded(call, result))
        return;
    players = json_array();
    for (size_t i = 0; i < result->found->count; i++)
        players = json_appended(players, player_json(&result->found->items[i]));
    http_reply(call, 200,
               json_pack("{s:o, s:o, s:b}", "players", players, "left_out",
                         json_count(result->found->left_out), "cut_off", result->found->cut_off));
}

void admin_find_players(struct http_call *call, void *arg)
{
    struct admin *admin = arg;
    struct command command = admin_command(call, COMMAND_FIND);

    if (admin_read_text(call, "name", command.search, sizeof command.search) &&
        (command.search[0] ||
         http_fail_field(call, 400, "name", "name: a player's name, or a part of it, is needed")))
        commands_submit(admin->control, &command, on_done, call);
}
