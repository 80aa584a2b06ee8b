/* Bots play with no screen; then each one's world is held against the server's. */
#include "game.h"

#include <stdio.h>
#include <stdlib.h>

enum { JOIN_WAIT_MS = 10000, SETTLE_MS = 2000 };

/* What one client has wrong. */
struct errors {
    int own_cells;
    int other_cells; /* Summed over the other players. */
    int players;     /* Missing, or there though they are not. */
    int treasures;
    int scores;
};

static struct errors compare(const struct client *client, const struct world *truth)
{
    struct errors errors = { 0 };

    for (int id = 0; id < PLAYERS; id++) {
        const struct player *seen = &client->world.players[id];
        const struct player *real = &truth->players[id];
        int *cells = id == client->id ? &errors.own_cells : &errors.other_cells;

        errors.players += seen->present != real->present;
        if (seen->present && real->present) {
            *cells += spot_distance(seen->at, real->at);
            errors.scores += seen->score != real->score;
        }
    }
    for (int i = 0; i < TREASURES; i++)
        errors.treasures += spot_distance(client->world.treasures[i], truth->treasures[i]) > 0;
    return errors;
}

static int count_wrong(const struct game *game)
{
    int count = 0;

    for (int i = 0; i < game->client_count; i++) {
        struct errors e = compare(&game->clients[i], &game->server.world);

        count += e.own_cells || e.other_cells || e.players || e.treasures || e.scores;
    }
    return count;
}

static bool all_joined(const struct game *game)
{
    for (int i = 0; i < game->client_count; i++)
        if (!game->clients[i].joined)
            return false;
    return true;
}

static bool all_agree(const struct game *game)
{
    return count_wrong(game) == 0;
}

/* Runs for this long, or until done() unless that is NULL. */
static void run_for(struct game *game, int64_t ms, bool (*done)(const struct game *game))
{
    for (int64_t end = clock_ms() + ms; clock_ms() < end && !(done && done(game));)
        game_run(game, -1, TICK_MS);
}

static void print_table(const struct game *game)
{
    puts("              input    round   snap     cells off  |         wrong about\n"
         "bot  score      lag     trip  backs  self  others  | players  treasures  scores");
    for (int i = 0; i < game->client_count; i++) {
        const struct client *client = &game->clients[i];
        struct errors e = compare(client, &game->server.world);

        printf("%3c %6u %5d ms %5d ms %6d %5d %7d  | %7d %10d %7d\n", 'A' + client->id,
               game->server.world.players[client->id].score, average_of(client->input_lag),
               average_of(client->round_trip), client->corrections, e.own_cells, e.other_cells,
               e.players, e.treasures, e.scores);
    }
}

int game_match(struct game *game, int seconds, bool check)
{
    struct average input_lag = { 0 };
    struct average round_trip = { 0 };
    int wrong;

    printf("%d bots play for %d s with %s netcode.\n\n", game->client_count, seconds,
           game->netcode->name);
    fflush(stdout);
    run_for(game, JOIN_WAIT_MS, all_joined);
    if (!all_joined(game)) {
        fputs("treasure-hunt: the bots cannot reach the server "
              "(start `midlane lab`, or set MIDLANE_PROXY=off)\n",
              stderr);
        return EXIT_FAILURE;
    }
    game->bots_play = true;
    run_for(game, seconds * INT64_C(1000), NULL);
    game->bots_play = false;

    for (int i = 0; i < game->client_count; i++) {
        input_lag.sum += game->clients[i].input_lag.sum;
        input_lag.count += game->clients[i].input_lag.count;
        round_trip.sum += game->clients[i].round_trip.sum;
        round_trip.count += game->clients[i].round_trip.count;
    }
    /* Being behind is not being wrong, so whatever is on its way gets time to arrive. */
    run_for(game, average_of(round_trip), NULL);
    run_for(game, SETTLE_MS + 2 * average_of(round_trip), all_agree);

    wrong = count_wrong(game);
    print_table(game);
    printf("\nInput lag is %d ms. %d of %d clients disagree with the server.\n",
           average_of(input_lag), wrong, game->client_count);
    return check && wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
