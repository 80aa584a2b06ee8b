#include "cli/lab/view.h"

#include "base/async_writer.h"
#include "base/loop.h"
#include "base/terminal.h"
#include "base/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { FRAME_MAX = 16384, BACKLOG_BYTES = 4 * FRAME_MAX, LIVE_FRAMES_PER_S = 5 };
enum { FLOW_ROWS_MAX = 24, OTHER_ROWS = 10, COUNT_WIDTH = 10, LABEL_WIDTH_MIN = 24 };
enum column { RECEIVED, FORWARDED, DROPPED, QUEUED, COLUMNS };

#define ERASE_BELOW "\x1b[J"
#define WRAP_OFF "\x1b[?7l"
#define WRAP_ON "\x1b[?7h"
#define BOLD "\x1b[1m"
#define FAINT "\x1b[2m"

static const struct {
    const char *name;
    const char *color;
} columns[COLUMNS] = {
    { "received", "\x1b[36m" },
    { "forwarded", "\x1b[32m" },
    { "dropped", "\x1b[31m" },
    { "queued", "\x1b[33m" },
};

struct view {
    struct control *control;
    struct async_writer *async_writer;
    struct event *timer;
    bool live;
    bool color;
};

struct row {
    char label[2 * sizeof(struct addr_text) + 4];
    uint64_t counts[COLUMNS];
};

struct frame {
    struct writer out;
    bool color;
    int label_width;
    unsigned lines;
};

bool lab_view_is_live(void)
{
    return terminal_is_capable(STDOUT_FILENO);
}

static struct row total_row(const struct traffic *total)
{
    return (struct row){
        "total", { total->received, total->forwarded, traffic_dropped(total), total->queued }
    };
}

static struct row flow_row(const struct session_info *session, enum direction direction)
{
    const struct session_counts *counts = &session->counts[direction];
    struct row row = { .counts = { counts->received, counts->forwarded, counts->dropped,
                                   session->queued[direction] } };

    snprintf(row.label, sizeof row.label, "%s > %s",
             addr_text(direction == UP ? &session->client : &session->server).text,
             addr_text(direction == UP ? &session->server : &session->client).text);
    return row;
}

static void write_reasons(struct writer *out, const struct traffic *total)
{
    for (enum drop reason = DROP_NONE + 1; reason < DROP_REASONS; reason++) {
        if (total->dropped[reason] > 0)
            writer_printf(out, " %s=%" PRIu64, drop_name(reason), total->dropped[reason]);
    }
}

static void write_plain(struct writer *out, const struct traffic *total, size_t sessions)
{
    struct row row = total_row(total);

    for (enum column column = 0; column < COLUMNS; column++)
        writer_printf(out, "%s=%" PRIu64 " ", columns[column].name, row.counts[column]);
    writer_printf(out, "sessions=%zu", sessions);
    write_reasons(out, total);
    writer_text(out, "\n");
}

static void style(struct frame *frame, const char *code)
{
    if (frame->color)
        writer_printf(&frame->out, "\x1b[0m%s", code);
}

static void end_line(struct frame *frame)
{
    style(frame, "");
    writer_text(&frame->out, "\n");
    frame->lines++;
}

static void draw_heading(struct frame *frame, const struct route_info *route)
{
    end_line(frame);
    for (enum direction direction = UP; direction <= DOWN; direction++) {
        const struct link_spec *spec = route->netem[direction];

        style(frame, FAINT);
        writer_printf(&frame->out, "%-5s%.200s", direction_name(direction),
                      spec ? link_spec_text(spec) : "clean link");
        end_line(frame);
    }
    style(frame, BOLD);
    writer_printf(&frame->out, "lab on %-*s", frame->label_width - (int)strlen("lab on "),
                  addr_text(&route->listen).text);
    for (enum column column = 0; column < COLUMNS; column++)
        writer_printf(&frame->out, "%*s", COUNT_WIDTH, columns[column].name);
    end_line(frame);
}

static void draw_row(struct frame *frame, const struct row *row)
{
    writer_printf(&frame->out, "%-*s", frame->label_width, row->label);
    for (enum column column = 0; column < COLUMNS; column++) {
        style(frame, row->counts[column] > 0 ? columns[column].color : FAINT);
        writer_printf(&frame->out, " %*" PRIu64, COUNT_WIDTH - 1, row->counts[column]);
    }
    end_line(frame);
}

static size_t sessions_that_fit(void)
{
    struct winsize size;
    int rows = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;

    return (size_t)MIN(MAX(rows - OTHER_ROWS, 0), FLOW_ROWS_MAX) / DIRECTIONS;
}

static void draw_table(struct frame *frame, const struct route_info *route,
                       const struct traffic *total, const struct session_list *sessions)
{
    struct row rows[FLOW_ROWS_MAX + 1];
    size_t hidden = sessions->count - MIN(sessions->count, sessions_that_fit());
    size_t count = 0;

    /* The newest: each restart of a client leaves its old flows behind until they time out. */
    for (size_t i = hidden; i < sessions->count; i++) {
        rows[count++] = flow_row(&sessions->items[i], UP);
        rows[count++] = flow_row(&sessions->items[i], DOWN);
    }
    rows[count++] = total_row(total);
    for (size_t i = 0; i < count; i++)
        frame->label_width = MAX(frame->label_width, (int)strlen(rows[i].label));

    draw_heading(frame, route);
    if (hidden > 0) {
        style(frame, FAINT);
        writer_printf(&frame->out, "(%zu older flows)", hidden * DIRECTIONS);
        end_line(frame);
    }
    for (size_t i = 0; i < count; i++)
        draw_row(frame, &rows[i]);
    if (traffic_dropped(total) > 0) {
        style(frame, FAINT);
        writer_text(&frame->out, "dropped for");
        write_reasons(&frame->out, total);
        end_line(frame);
    }
}

/* The cursor ends above the table, so that log lines push the table down instead of tearing it. */
static void write_live(struct view *view, struct frame *frame, const struct route_info *route,
                       const struct traffic *total, bool last)
{
    struct session_list sessions = { 0 };

    (void)relay_list_sessions(control_relay(view->control), &(struct selector){ 0 }, &sessions);
    writer_text(&frame->out, "\r" ERASE_BELOW WRAP_OFF);
    draw_table(frame, route, total, &sessions);
    writer_text(&frame->out, WRAP_ON);
    if (!last)
        writer_printf(&frame->out, "\x1b[%uA", frame->lines);
    session_list_fini(&sessions);
}

/* After `midlane lab &`, the screen is another program's. */
static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);

    return foreground > 0 && foreground != getpgrp();
}

static void show(struct view *view, bool last)
{
    char buffer[FRAME_MAX];
    struct frame frame = { writer_of(buffer, sizeof buffer), view->color, LABEL_WIDTH_MIN, 0 };
    struct route *route = relay_next_route(control_relay(view->control), NULL);
    struct route_info info;
    struct traffic total;

    if (!route || (view->live && is_in_background()))
        return;
    route_read(route, &info);
    total = info.traffic[UP];
    traffic_add(&total, &info.traffic[DOWN]);
    if (view->live)
        write_live(view, &frame, &info, &total, last);
    else
        write_plain(&frame.out, &total, info.sessions);
    (void)async_writer_write(view->async_writer, buffer, frame.out.len);
    route_info_fini(&info);
}

static void on_timer(LOOP_ARG)
{
    show(arg, false);
}

static bool view_open(struct control *control, void **state, struct error *err)
{
    struct view *view = calloc(1, sizeof *view);

    if (!view)
        return error_no_memory(err);
    view->control = control;
    view->live = lab_view_is_live();
    view->color = color_wanted(STDOUT_FILENO, control_config(control)->log.no_color);
    view->async_writer = async_writer_new(STDOUT_FILENO, BACKLOG_BYTES, err);
    if (!view->async_writer) {
        free(view);
        return false;
    }
    view->timer = event_new(control_base(control), -1, EV_PERSIST, on_timer, view);
    *state = view;
    return true;
}

static bool view_start(struct control *control, void *state, struct error *err)
{
    struct view *view = state;

    (void)control;
    (void)err;
    loop_after(view->timer, view->live ? NS_PER_S / LIVE_FRAMES_PER_S : NS_PER_S);
    return true;
}

static void view_close(struct control *control, void *state)
{
    struct view *view = state;

    (void)control;
    show(view, true);
    event_free(view->timer);
    async_writer_free(view->async_writer);
    free(view);
}

const struct service lab_view_service = { view_open, view_start, view_close };
