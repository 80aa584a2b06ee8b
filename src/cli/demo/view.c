#include "cli/demo/view.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SPEC_SHOWN_MAX = 256, BAR_HEIGHTS = 7 };

#define BOLD "1"
#define DIM "2"
#define RED "1;31"
#define GREEN "32"
#define CYAN "36"

static const struct demo_style plain = { 0 };

struct cell {
    char text[24];
};

/* A row of the table, for one direction. */
struct pair {
    struct cell asked;
    struct cell measured;
};

static void paint(struct writer *w, struct demo_style style, const char *color, const char *text)
{
    if (style.color)
        writer_printf(w, "\033[%sm%s\033[m", color, text);
    else
        writer_text(w, text);
}

static struct cell percent_cell(uint64_t part, uint64_t whole)
{
    struct cell cell = { "-" };

    if (whole)
        snprintf(cell.text, sizeof cell.text, "%.1f %%", 100 * (double)part / (double)whole);
    return cell;
}

static struct cell chance_cell(uint64_t chance)
{
    struct cell cell = percent_cell(chance, CHANCE_CERTAIN);

    if (chance % (CHANCE_CERTAIN / 1000))
        snprintf(cell.text, sizeof cell.text, "%.3g %%", 100 * (double)chance / CHANCE_CERTAIN);
    return cell;
}

static struct cell ms_cell(double ms, bool known)
{
    struct cell cell = { "-" };

    if (known)
        snprintf(cell.text, sizeof cell.text, "%.*f ms", ms < 10000, ms);
    return cell;
}

enum row { LOSS, DELAY, JITTER, DUPLICATED, CORRUPTED, OVERTAKEN, SENT, ROWS };

static const char *const row_labels[ROWS] = { "loss",        "delay",     "jitter",
                                              "duplicated",  "corrupted", "out of order",
                                              "packets sent" };

/* One direction's half of the table. */
struct column {
    struct pair rows[ROWS];
};

static struct column column_of(const struct demo_scene *scene, enum direction direction)
{
    const struct link_params *asked = link_spec_params(scene->netem[direction]);
    const struct demo_measure *seen = &scene->measures[direction];
    double samples = (double)MAX(seen->arrived + seen->duplicates, 1);
    double mean_ms = seen->delay_sum_ms / samples;
    double variance = fmax(seen->delay_squares / samples - pow(mean_ms, 2), 0);
    /* Uniform jitter is asked for as a range, whose half is the standard deviation times root 3. */
    double jitter_ms = sqrt(asked->dist == DIST_UNIFORM ? 3 * variance : variance);
    struct column column = { {
        [LOSS] = { chance_cell(asked->loss), percent_cell(seen->lost, seen->settled) },
        [DELAY] = { ms_cell((double)asked->delay_ns / NS_PER_MS, true),
                    ms_cell(mean_ms, seen->arrived) },
        [JITTER] = { ms_cell((double)asked->jitter_ns / NS_PER_MS, true),
                     ms_cell(jitter_ms, seen->arrived) },
        [DUPLICATED] = { chance_cell(asked->dup), percent_cell(seen->duplicates, seen->arrived) },
        [CORRUPTED] = { chance_cell(asked->corrupt), percent_cell(seen->corrupted, seen->arrived) },
        [OVERTAKEN] = { .measured = percent_cell(seen->overtaken, seen->arrived) },
    } };

    snprintf(column.rows[SENT].measured.text, sizeof(struct cell), "%" PRIu64, seen->sent);
    return column;
}

static bool makes_packets_queue(const struct link_spec *spec)
{
    const struct link_params *params = link_spec_params(spec);

    return params->keep_order || params->rate_bps || params->trace;
}

static void write_table(struct writer *w, const struct demo_scene *scene, struct demo_style style)
{
    const struct column columns[] = { column_of(scene, UP), column_of(scene, DOWN) };
    char text[DEMO_COLUMNS + 1];

    snprintf(text, sizeof text, "%42s%28s\n", "up, to the server", "down, to the players");
    paint(w, style, BOLD, text);
    snprintf(text, sizeof text, "  %-18s%10s%12s%16s%12s\n",
             scene->link_changed ? "since the change" : "", "asked", "measured", "asked",
             "measured");
    paint(w, style, DIM, text);
    for (size_t i = 0; i < ROWS; i++) {
        writer_printf(w, "  %-12s", row_labels[i]);
        for (size_t d = 0; d < DIRECTIONS; d++) {
            struct pair pair = columns[d].rows[i];

            writer_printf(w, "%16s", pair.asked.text);
            snprintf(text, sizeof text, "%12s", pair.measured.text);
            paint(w, style, CYAN, text);
        }
        writer_text(w, "\n");
    }
    if (makes_packets_queue(scene->netem[UP]) || makes_packets_queue(scene->netem[DOWN]))
        paint(w, style, DIM,
              "  On this link packets wait for those ahead, which adds to the delay.\n");
}

static void write_spec(struct writer *w, const char *label, const struct link_spec *spec,
                       struct demo_style style)
{
    const char *text = spec ? link_spec_text(spec) : "off";
    char safe[SPEC_SHOWN_MAX];

    text_defuse(safe, sizeof safe, text, strlen(text));
    paint(w, style, DIM, label);
    writer_printf(w, "%s\n", safe);
}

static void write_link(struct writer *w, const struct demo_scene *scene, struct demo_style style)
{
    if (link_spec_equal(scene->netem[UP], scene->netem[DOWN])) {
        write_spec(w, "  link, each way: ", scene->netem[UP], style);
        return;
    }
    write_spec(w, "  link up:   ", scene->netem[UP], style);
    write_spec(w, "  link down: ", scene->netem[DOWN], style);
}

static void write_path(struct writer *w, const struct demo_scene *scene, struct demo_style style)
{
    writer_printf(w, "  %d players ", DEMO_PLAYERS);
    paint(w, style, CYAN, style.unicode ? "<\u2504\u2504>" : "<~~>");
    writer_printf(w, " midlane %s ", addr_text(&scene->listen).text);
    paint(w, style, DIM, style.unicode ? "<\u2500\u2500>" : "<-->");
    writer_printf(w, " echo %s\n", addr_text(&scene->server).text);
}

static void write_advice(struct writer *w, struct demo_style style)
{
    paint(w, style, DIM, "  Another link:   ");
    writer_text(w, "midlane demo --netem preset=3g\n");
    paint(w, style, DIM, "  Your own game:  ");
    writer_text(w, "midlane --server HOST:PORT --netem preset=3g\n");
}

struct span {
    uint64_t low_ns;
    uint64_t high_ns;
};

/* At least 10 ms wide, so that a steady link looks steady. */
static struct span ping_span(const struct demo_scene *scene)
{
    struct span span = { NEVER, 0 };

    for (size_t player = 0; player < DEMO_PLAYERS; player++)
        for (size_t i = 0; i < DEMO_PINGS_SHOWN; i++)
            if (scene->pings[player][i].state == PING_ANSWERED) {
                span.low_ns = MIN(span.low_ns, scene->pings[player][i].round_trip_ns);
                span.high_ns = MAX(span.high_ns, scene->pings[player][i].round_trip_ns);
            }
    span.low_ns = MIN(span.low_ns, span.high_ns);
    span.high_ns = MAX(span.high_ns, span.low_ns + 10 * NS_PER_MS);
    return span;
}

static void write_pings(struct writer *w, const struct demo_ping pings[DEMO_PINGS_SHOWN],
                        struct span span, struct demo_style style)
{
    static const char *const bars[2][BAR_HEIGHTS] = {
        { "_", "_", ".", "-", "=", "*", "#" },
        { "\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587" },
    };
    uint64_t sum_ns = 0;
    uint64_t answered = 0;

    for (size_t i = 0; i < DEMO_PINGS_SHOWN; i++) {
        sum_ns += pings[i].round_trip_ns;
        answered += pings[i].state == PING_ANSWERED;
    }
    writer_printf(w, "%10s  ",
                  ms_cell((double)sum_ns / (double)MAX(answered, 1) / NS_PER_MS, answered).text);
    for (size_t i = 0; i < DEMO_PINGS_SHOWN; i++) {
        if (pings[i].state == PING_ANSWERED)
            paint(w, style, GREEN,
                  bars[style.unicode][(pings[i].round_trip_ns - span.low_ns) * BAR_HEIGHTS /
                                      (span.high_ns - span.low_ns + 1)]);
        else if (pings[i].state == PING_LOST)
            paint(w, style, RED, "x");
        else
            writer_text(w, " ");
    }
    writer_text(w, "\n");
}

static void write_players(struct writer *w, const struct demo_scene *scene, struct demo_style style)
{
    struct span span = ping_span(scene);
    char text[DEMO_COLUMNS + 1];

    snprintf(text, sizeof text, "%20s  round trips from %.0f to %.0f ms; x is lost\n", "ping",
             (double)span.low_ns / NS_PER_MS, (double)span.high_ns / NS_PER_MS);
    paint(w, style, DIM, text);
    for (size_t player = 0; player < DEMO_PLAYERS; player++) {
        writer_printf(w, "  player %zu", player + 1);
        write_pings(w, scene->pings[player], span, style);
    }
}

static uint64_t whole_seconds(const struct demo_scene *scene)
{
    return (scene->elapsed_ns + NS_PER_S / 20) / NS_PER_S;
}

/*
 * Each line erases its own remainder: clearing the panel first would flicker. Wrapping is off, so
 * that the lines can be counted. The top one is blank, for a ^C or a stray log line to land on.
 */
void demo_view_panel(struct writer *w, const struct demo_scene *scene, struct demo_style style,
                     bool last)
{
    char buffer[8192];
    struct writer panel = writer_of(buffer, sizeof buffer);
    char status[DEMO_COLUMNS + 1];
    size_t lines = 0;

    snprintf(status, sizeof status, "   %" PRIu64 " s   seed %" PRIu64 "%s\n", whole_seconds(scene),
             scene->seed, last ? "" : "   Ctrl-C ends it");
    writer_text(&panel, "\n");
    paint(&panel, style, BOLD, "  midlane demo");
    paint(&panel, style, DIM, status);
    write_path(&panel, scene, style);
    write_link(&panel, scene, style);
    writer_text(&panel, "\n");
    write_table(&panel, scene, style);
    writer_text(&panel, "\n");
    write_players(&panel, scene, style);
    if (last) {
        writer_text(&panel, "\n");
        write_advice(&panel, style);
    }

    writer_text(w, "\r\033[?7l");
    for (size_t i = 0; i < panel.len; i++) {
        if (buffer[i] == '\n') {
            writer_text(w, "\033[K");
            lines++;
        }
        writer_bytes(w, &buffer[i], 1);
    }
    writer_text(w, "\033[J\033[?7h");
    if (!last)
        writer_printf(w, "\033[%zuA", lines);
}

void demo_view_intro(struct writer *w, const struct demo_scene *scene)
{
    writer_printf(w, "midlane demo: each player sends %d packets a second to an echo server.\n\n",
                  DEMO_PACKETS_PER_S);
    write_path(w, scene, plain);
    write_link(w, scene, plain);
    writer_printf(w, "  seed: %" PRIu64 "\n\n", scene->seed);
}

void demo_view_link(struct writer *w, const struct demo_scene *scene)
{
    write_link(w, scene, plain);
}

void demo_view_line(struct writer *w, const struct demo_scene *scene)
{
    writer_printf(w, "%4" PRIu64 " s", whole_seconds(scene));
    for (enum direction d = UP; d <= DOWN; d++) {
        struct column column = column_of(scene, d);

        writer_printf(w, "   %s: loss %7s, delay %9s", direction_name(d),
                      column.rows[LOSS].measured.text, column.rows[DELAY].measured.text);
    }
    writer_text(w, "\n");
}

void demo_view_summary(struct writer *w, const struct demo_scene *scene)
{
    writer_text(w, "\n");
    write_table(w, scene, plain);
    writer_text(w, "\n");
    write_advice(w, plain);
}
