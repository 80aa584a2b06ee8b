#include "games/ddnet/listing/entry.h"

#include "base/json_writer.h"

static void write_text(struct writer *w, const char *key, const char *text)
{
    char plain[sizeof((struct ddnet_info *)NULL)->name];
    struct writer copy = writer_of(plain, sizeof plain);

    for (const uint8_t *at = (const uint8_t *)text; *at; at++)
        writer_u8(&copy, MAX(*at, ' '));
    json_write_text(w, key, writer_finish(&copy));
}

/* Without "client_score_kind", a browser reads scores as it would over UDP, where times are
 * negated. */
static void write_client(struct writer *w, const struct ddnet_info_client *client)
{
    json_write_object(w, NULL);
    write_text(w, "name", client->name);
    write_text(w, "clan", client->clan);
    json_write_int(w, "country", client->country);
    json_write_int(w, "score", client->score);
    json_write_flag(w, "is_player", client->is_player);
    json_write_end(w);
}

void ddnet_entry_write(struct writer *w, const struct ddnet_info *info)
{
    int32_t max_clients = MAX(info->max_clients, (int32_t)info->listed);
    int32_t players = 0;

    for (size_t i = 0; i < info->listed; i++)
        players += info->clients[i].is_player;
    json_write_begin(w);
    json_write_int(w, "max_clients", max_clients);
    json_write_int(w, "max_players", MAX(MIN(info->max_players, max_clients), players));
    json_write_flag(w, "passworded", info->flags & DDNET_INFO_PASSWORD);
    write_text(w, "game_type", info->game_type);
    write_text(w, "name", info->name);
    json_write_object(w, "map");
    write_text(w, "name", info->map);
    json_write_int(w, "size", info->map_size);
    json_write_end(w);
    write_text(w, "version", info->version);
    json_write_array(w, "clients");
    for (size_t i = 0; i < info->listed; i++)
        write_client(w, &info->clients[i]);
    json_write_array_end(w);
    json_write_end(w);
}
