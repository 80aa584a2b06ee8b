/* midlane demo: players and an echo server of its own, through the real relay on a bad link. */

#include "cli/demo/cmd_demo.h"

#include "base/async_writer.h"
#include "base/clock.h"
#include "base/loop.h"
#include "base/parse.h"
#include "base/terminal.h"
#include "cli/demo/view.h"
#include "cli/flags/flags.h"
#include "cli/serve.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { FRAMES_PER_S = 10, FRAME_MAX = 16384, OUTPUT_BACKLOG = 4 * FRAME_MAX };

struct demo {
    uint64_t duration_ns; /* 0 to run until a signal. */
    bool live;
    struct demo_style style;
    struct demo_traffic *traffic;
    struct control *control;
    struct async_writer *output;
    struct event *timer;
    uint64_t route_id;
    uint64_t started_ns;
    uint64_t next_line_ns;
    uint64_t dropped_before[DIRECTIONS]; /* By the relay, when the link last changed. */
    bool shown;
    struct demo_scene scene;
};

/* How long a packet may take before it is believed lost. */
static uint64_t loss_timeout_ns(const struct link_spec *spec)
{
    const struct link_params *params = link_spec_params(spec);

    return params->delay_ns + 2 * params->jitter_ns + 50 * NS_PER_MS;
}

/* A scenario or the dashboard may change the link. Returns whether that has happened. */
static bool follow_link(struct demo *demo, const struct route_info *info, enum direction direction)
{
    struct link_spec **shown = &demo->scene.netem[direction];

    if (link_spec_equal(*shown, info->netem[direction]))
        return false;
    link_spec_unref(*shown);
    *shown = link_spec_ref(info->netem[direction]);
    demo_traffic_reset(demo->traffic, direction);
    demo->dropped_before[direction] = traffic_dropped(&info->traffic[direction]);
    return true;
}

static struct demo_measure measure(struct demo *demo, const struct route_info *info,
                                   enum direction direction)
{
    struct demo_measure seen =
        demo_traffic_measure(demo->traffic, direction, loss_timeout_ns(info->netem[direction]));
    uint64_t dropped = traffic_dropped(&info->traffic[direction]) - demo->dropped_before[direction];

    /* An overloaded link or machine outlasts any timeout, but a late packet is not a lost one. */
    if (seen.lost > dropped) {
        seen.lost = dropped;
        seen.settled = seen.sent;
    }
    return seen;
}

/* Brings the scene up to date. Returns whether the link has changed. */
static bool observe(struct demo *demo, struct route *route)
{
    struct demo_scene *scene = &demo->scene;
    struct route_info info;
    bool changed = false;

    route_read(route, &info);
    scene->listen = info.listen;
    scene->server = info.server;
    scene->seed = info.seed;
    scene->elapsed_ns = clock_now_ns() - demo->started_ns;
    for (enum direction d = UP; d <= DOWN; d++) {
        changed = follow_link(demo, &info, d) || changed;
        scene->measures[d] = measure(demo, &info, d);
    }
    for (size_t player = 0; player < DEMO_PLAYERS; player++)
        demo_traffic_pings(demo->traffic, player,
                           loss_timeout_ns(scene->netem[UP]) + loss_timeout_ns(scene->netem[DOWN]),
                           scene->pings[player]);
    route_info_fini(&info);
    return changed;
}

static void show(struct demo *demo, bool link_changed)
{
    struct demo_scene *scene = &demo->scene;
    char buffer[FRAME_MAX];
    struct writer w = writer_of(buffer, sizeof buffer);

    scene->link_changed = scene->link_changed || (link_changed && demo->shown);
    if (demo->live) {
        demo_view_panel(&w, scene, demo->style, false);
    } else if (!demo->shown) {
        demo_view_intro(&w, scene);
    } else if (link_changed) {
        demo_view_link(&w, scene);
    } else if (scene->elapsed_ns + NS_PER_S / FRAMES_PER_S / 2 >= demo->next_line_ns) {
        demo_view_line(&w, scene);
        demo->next_line_ns = MAX(demo->next_line_ns + NS_PER_S, scene->elapsed_ns + NS_PER_S / 2);
    }
    demo->shown = true;
    if (w.len > 0)
        async_writer_write(demo->output, buffer, w.len);
}

static void on_frame(LOOP_ARG)
{
    struct demo *demo = arg;
    struct route *route = relay_route_by_id(control_relay(demo->control), demo->route_id);

    if (route)
        show(demo, observe(demo, route));
    /* Also when its route was deleted, or nobody reads the output any more. */
    if (!route || async_writer_failure(demo->output) ||
        (demo->duration_ns && demo->scene.elapsed_ns + 5 * NS_PER_MS >= demo->duration_ns))
        control_quit(demo->control);
}

static bool demo_open(struct control *control, void **state, struct error *err)
{
    struct demo *demo = *state;

    demo->control = control;
    demo->output = async_writer_new(STDOUT_FILENO, OUTPUT_BACKLOG, err);
    return demo->output != NULL;
}

static bool demo_start(struct control *control, void *state, struct error *err)
{
    struct route *route = relay_next_route(control_relay(control), NULL);
    struct addr listen = route_listen(route);
    struct demo *demo = state;

    demo->route_id = route_id(route);
    demo->started_ns = clock_now_ns();
    demo->next_line_ns = NS_PER_S;
    if (!demo_traffic_start(demo->traffic, control_base(control), &listen, err))
        return false;
    observe(demo, route);
    /* The first frame is a moment away, so that the other services print above it. */
    demo->timer = event_new(control_base(control), -1, EV_PERSIST, on_frame, demo);
    loop_after(demo->timer, NS_PER_S / FRAMES_PER_S);
    return true;
}

/* The scene is the last one from while the relay ran: stopping it cuts packets short. */
static void demo_close(struct control *control, void *state)
{
    struct demo *demo = state;
    char buffer[FRAME_MAX];
    struct writer w = writer_of(buffer, sizeof buffer);

    (void)control;
    loop_drop(&demo->timer);
    demo_traffic_stop(demo->traffic);
    if (demo->shown) {
        if (demo->live)
            demo_view_panel(&w, &demo->scene, demo->style, true);
        else
            demo_view_summary(&w, &demo->scene);
        async_writer_write(demo->output, buffer, w.len);
    }
    async_writer_free(demo->output);
    link_spec_unref(demo->scene.netem[UP]);
    link_spec_unref(demo->scene.netem[DOWN]);
}

static bool terminal_fits_panel(void)
{
    struct winsize size;

    if (!terminal_is_capable(STDOUT_FILENO) || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        return false;
    /* Some terminals do not know their size. */
    return size.ws_row == 0 || (size.ws_row >= DEMO_ROWS && size.ws_col >= DEMO_COLUMNS);
}

static bool locale_is_utf8(void)
{
    static const char *const names[] = { "LC_ALL", "LC_CTYPE", "LANG" };

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const char *value = getenv(names[i]);

        if (value && *value)
            return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
    }
    return false;
}

/* A stream of other lines would tear the panel: by default it gives way, if asked for it stays. */
static void choose_view(struct demo *demo, struct config *config)
{
    bool chatty = isatty(STDERR_FILENO) && config->log.level >= LOG_INFO;
    bool asked = config->log.level > LOG_INFO || config_given(config, "log_level");

    demo->live = terminal_fits_panel() && !config->inspect.enabled && !(chatty && asked);
    demo->style.color = color_wanted(STDOUT_FILENO, config->log.no_color);
    demo->style.unicode = locale_is_utf8();
    if (demo->live && chatty)
        config->log.level = LOG_WARN;
}

static int run_demo(struct demo *demo, struct config *config)
{
    static const struct service service = { demo_open, demo_start, demo_close };
    struct error err;
    int status;

    demo->traffic = demo_traffic_new(&config->routes[0]->server.addr, &err);
    if (!demo->traffic) {
        config_free(config);
        return fail(EXIT_FAILURE, &err);
    }
    if (!config_given(config, "admin"))
        config->admin = (struct api_addr){ true, { ip_from_v4(INADDR_LOOPBACK) } };
    choose_view(demo, config);
    status = serve(config, &(struct serve_options){ .service = &service, .arg = demo });
    demo_traffic_free(demo->traffic);
    return status;
}

static bool parse_seconds(const char *text, uint64_t *ns, struct error *err)
{
    return parse_duration(text, NS_PER_S, ns, err) &&
           (*ns > 0 || error_set(err, "\"%.100s\" is no time at all (use 1 or more)", text));
}

int cmd_demo(int argc, char **argv)
{
    const char *seconds = NULL;
    const struct flag flags[] = {
        { "seconds", 0, "N", "End after this long (default: at Ctrl-C)", &seconds },
    };
    const struct usage usage = {
        .name = "midlane demo",
        .synopsis = "[FLAGS]",
        .about = "Sends a few players through midlane to an echo server, all on loopback and on a\n"
                 "bad link, and shows what was asked for beside what they measure.\n",
        .flags = flags,
        .flag_count = ARRAY_LEN(flags),
    };
    struct demo demo = { 0 };
    struct error err;
    int status;
    struct config *config = flags_config(MODE_DEMO, &usage, argc, argv, NULL, &status);

    if (!config)
        return status;
    if (seconds && !parse_seconds(seconds, &demo.duration_ns, &err)) {
        config_free(config);
        return flags_refuse("seconds", &err);
    }
    return run_demo(&demo, config);
}
