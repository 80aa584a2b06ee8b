/* The game in a terminal of 80 by 24. */
#include "game.h"

#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

/* A cell is several characters wide and high, so that others can be seen between two cells. */
enum { VIEW = 10, CELL_WIDTH = 4, CELL_HEIGHT = 2 };
enum { COLUMNS = VIEW * CELL_WIDTH, ROWS = VIEW * CELL_HEIGHT, NOTE_WIDTH = 35 };
enum { FRAME_MS = 25, SILENCE_MS = 2000, CONTROL_C = 3 };

struct frame {
    struct spot corner;
    char map[ROWS][COLUMNS];
    char notes[ROWS][NOTE_WIDTH + 1]; /* Beside the map. */
};

static volatile sig_atomic_t quitting;

static void on_signal(int number)
{
    (void)number;
    quitting = true;
}

static int view_start(int middle)
{
    int start = middle - VIEW / 2;

    return start < 0 ? 0 : start > MAP_SIZE - VIEW ? MAP_SIZE - VIEW : start;
}

static void plot(struct frame *frame, struct point point, int symbol)
{
    double column = (point.x - frame->corner.x) * CELL_WIDTH + 1.5;
    double row = (point.y - frame->corner.y) * CELL_HEIGHT + 0.5;

    if (column >= 0 && column < COLUMNS && row >= 0 && row < ROWS)
        frame->map[(int)row][(int)column] = (char)symbol;
}

static void draw_map(struct frame *frame, const struct game *game, int64_t now)
{
    const struct client *client = &game->clients[0];
    const struct world *world = &client->world;
    struct spot me = world->players[client->id].at;

    frame->corner = (struct spot){ view_start(me.x), view_start(me.y) };
    /* The odd tuft of grass shows that the view scrolls. */
    for (int y = frame->corner.y; y < frame->corner.y + VIEW; y++)
        for (int x = frame->corner.x; x < frame->corner.x + VIEW; x++)
            plot(frame, (struct point){ x, y }, (x * x * 7 + y * y * 3 + x * y) % 11 ? '.' : '"');
    for (int i = 0; i < TREASURES; i++)
        plot(frame, (struct point){ world->treasures[i].x, world->treasures[i].y }, '$');
    for (int id = 0; id < PLAYERS; id++)
        if (world->players[id].present && id != client->id)
            plot(frame, game->netcode->client_place(client, id, now), 'A' + id);
    plot(frame, game->netcode->client_place(client, client->id, now), '@');
}

#define NOTE(row, ...) snprintf(frame->notes[row], sizeof frame->notes[0], __VA_ARGS__)

static void draw_notes(struct frame *frame, const struct game *game)
{
    const struct client *client = &game->clients[0];
    struct spot me = client->world.players[client->id].at;
    struct spot truth = game->server.world.players[client->id].at;
    struct spot goal = world_nearest_treasure(&client->world, me);
    int row = ROWS - PLAYERS;

    NOTE(0, "you see yourself at  %2d,%2d", me.x, me.y);
    if (game->hosting)
        NOTE(1, "the server has you   %2d,%2d", truth.x, truth.y);
    NOTE(3, "input lag   %4d ms", average_of(client->input_lag));
    NOTE(4, "round trip  %4d ms", average_of(client->round_trip));
    NOTE(6, "treasure: %d %s, %d %s", abs(goal.x - me.x), goal.x < me.x ? "left" : "right",
         abs(goal.y - me.y), goal.y < me.y ? "up" : "down");
    for (int id = 0; id < PLAYERS; id++)
        if (client->world.players[id].present)
            NOTE(row++, "%c %3u%s", 'A' + id, client->world.players[id].score,
                 id == client->id ? "  you" : "");
}

static void print_symbol(char symbol, bool color)
{
    const char *style = symbol == '@' ? "1;32" : symbol == '$' ? "1;33" : "1;36";

    if (color && symbol != ' ')
        printf("\033[%sm%c\033[m", symbol == '.' || symbol == '"' ? "2" : style, symbol);
    else
        putchar(symbol);
}

static void draw(const struct game *game, int64_t now)
{
    static const char edge[] = "+----------------------------------------+\033[K\n";
    const struct client *client = &game->clients[0];
    const char *no_color = getenv("NO_COLOR");
    struct frame frame = { 0 };

    memset(frame.map, ' ', sizeof frame.map);
    if (client->joined) {
        draw_map(&frame, game, now);
        draw_notes(&frame, game);
    }
    printf("\033[HTreasure hunt, %s netcode. W A S D moves, Q quits.\033[K\n%s",
           game->netcode->name, edge);
    for (int row = 0; row < ROWS; row++) {
        putchar('|');
        for (int column = 0; column < COLUMNS; column++)
            print_symbol(frame.map[row][column], !no_color || !*no_color);
        printf("|  %s\033[K\n", frame.notes[row]);
    }
    fputs(edge, stdout);
    if (!client->joined && now - client->heard_at > SILENCE_MS)
        fputs("No answer. Is `midlane lab` running, and a server with this netcode and room?",
              stdout);
    else if (!client->joined)
        fputs("Joining...", stdout);
    fputs("\033[J", stdout);
    fflush(stdout);
}

static void read_keys(struct game *game)
{
    static const char letters[DIRECTIONS] = { 'w', 'a', 's', 'd' };
    static const char arrows[DIRECTIONS] = { 'A', 'D', 'B', 'C' };
    unsigned char keys[64];
    ssize_t count;

    if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0) <= 0)
        return;
    count = read(STDIN_FILENO, keys, sizeof keys);
    if (count <= 0)
        quitting = true;
    for (ssize_t i = 0; i < count; i++) {
        bool is_arrow = i >= 2 && keys[i - 2] == '\033';
        int key = is_arrow ? keys[i] : tolower(keys[i]);

        if (key == 'q' || key == CONTROL_C)
            quitting = true;
        for (enum direction direction = NORTH; direction < DIRECTIONS; direction++)
            if (key == (is_arrow ? arrows : letters)[direction])
                game_move(game, &game->clients[0], direction);
    }
}

int game_play(struct game *game)
{
    struct termios saved;
    struct termios raw;
    int64_t next_frame = 0;

    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &saved) != 0) {
        fputs("treasure-hunt: play needs a terminal (without one, use match)\n", stderr);
        return EXIT_FAILURE;
    }
    raw = saved;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    setvbuf(stdout, NULL, _IOFBF, 0);
    fputs("\033[?1049h\033[?25l", stdout);

    game->bots_play = true;
    while (!quitting) {
        game_run(game, STDIN_FILENO, FRAME_MS);
        read_keys(game);
        if (clock_ms() >= next_frame) {
            next_frame = clock_ms() + FRAME_MS;
            draw(game, clock_ms());
        }
    }

    fputs("\033[?25h\033[?1049l", stdout);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
    printf("Your score: %u\n", game->clients[0].world.players[game->clients[0].id].score);
    return EXIT_SUCCESS;
}
