#include "services/scenario.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/random.h"
#include "relay/remote.h"
#include "services/scenario_coverage.h"

#include <stdlib.h>
#include <string.h>

struct playback {
    struct watcher watcher;
    struct control *control;
    struct list plays;
    struct reader kept; /* The saved plays, until their routes have started. */
};

/* One route's place in its scenario. */
struct play {
    struct list node;
    uint64_t route_id;
    struct control *control;
    struct relay *relay;
    struct route *route;
    struct route_spec *spec;
    struct event *timer;
    uint64_t round_start_ns;
    size_t next_step;
    bool repeated;
    bool waiting; /* For the first packet, with its time at 0. */
    struct coverage *coverage;
    /* What the scenario has made of the link so far. The route's spec keeps these alive. */
    struct link_change link;
};

static void play_free(struct play *play)
{
    list_remove(&play->node);
    event_free(play->timer);
    route_spec_unref(play->spec);
    free(play->coverage);
    free(play);
}

/* Tells the coverage how many packets have come, before the link changes. */
static void count_packets(struct play *play)
{
    struct route_info info;

    route_read(play->route, &info);
    coverage_count(play->coverage, info.traffic[UP].received + info.traffic[DOWN].received);
    route_info_fini(&info);
}

static void play_end(struct play *play)
{
    count_packets(play);
    coverage_end(play->coverage, play->spec, play->repeated ? SIZE_MAX : play->next_step);
    if (play->waiting)
        route_await_packet(play->route, false);
    play_free(play);
}

static void merge_change(struct link_change *sum, const struct link_change *change)
{
    for (size_t d = 0; d < DIRECTIONS; d++)
        if (change->changes[d]) {
            sum->changes[d] = true;
            sum->netem[d] = change->netem[d];
        }
}

/* A round starts from the route's own link, and from any step at the very end of the last one. */
static void rewind_link(struct play *play)
{
    const struct scenario *scenario = play->spec->scenario;

    for (size_t d = 0; d < DIRECTIONS; d++)
        play->link.netem[d] = play->spec->netem[d];
    for (size_t i = 0; play->repeated && i < scenario->count; i++)
        if (scenario->steps[i].at_ns == scenario->repeat_ns)
            merge_change(&play->link, &scenario->steps[i].link);
}

static const char *changed_text(const struct link_change *change, enum direction direction)
{
    if (!change->changes[direction])
        return NULL;
    return change->netem[direction] ? link_spec_text(change->netem[direction]) : "off";
}

static void log_step(const struct play *play, const struct scenario_step *step)
{
    static const char *const rebinds[] = { [REBIND_PORT] = "true", [REBIND_ADDRESS] = "address" };

    log_info("scenario step", FIELD_TEXT("route", play->spec->name),
             FIELD_COUNT("step", play->next_step), FIELD_TEXT("up", changed_text(&step->link, UP)),
             FIELD_TEXT("down", changed_text(&step->link, DOWN)),
             FIELD_TEXT("rebind", rebinds[step->rebind]));
}

static uint64_t play_deadline(const struct play *play)
{
    const struct scenario *scenario = play->spec->scenario;

    if (play->waiting &&
        (play->next_step == scenario->count || scenario->steps[play->next_step].at_ns))
        return NEVER;
    if (play->next_step < scenario->count)
        return play->round_start_ns + scenario->steps[play->next_step].at_ns;
    return scenario->repeat_ns ? play->round_start_ns + scenario->repeat_ns : NEVER;
}

static bool changes_link(const struct link_change *change)
{
    return change->changes[UP] || change->changes[DOWN];
}

/* Returns whether there was a session. */
static bool rebind_sessions(struct play *play, enum rebind rebind)
{
    struct selector all = { 0 };
    struct order_tally tally;

    memcpy(all.route, play->spec->name, sizeof all.route);
    tally = relay_rebind(play->relay, &all, rebind);
    if (rebind == REBIND_ADDRESS && tally.obeyed < tally.found) {
        log_warn("scenario step found no other address for some sessions (it needs a source pool)",
                 FIELD_TEXT("route", play->spec->name), FIELD_COUNT("step", play->next_step),
                 FIELD_COUNT("sessions", tally.found - tally.obeyed));
        if (tally.obeyed == 0)
            relay_rebind(play->relay, &all, REBIND_PORT);
    }
    return tally.found > 0;
}

static void play_step(struct play *play)
{
    size_t index = play->next_step++;
    const struct scenario_step *step = &play->spec->scenario->steps[index];
    bool rebound;

    count_packets(play);
    merge_change(&play->link, &step->link);
    if (changes_link(&step->link))
        route_set_link(play->route, &step->link);
    rebound = step->rebind && rebind_sessions(play, step->rebind);
    coverage_step(play->coverage, play->spec, index, rebound);
    log_step(play, step);
    control_announce_step(play->control, play->route, step);
}

static void play_next_round(struct play *play, uint64_t now_ns)
{
    const struct scenario *scenario = play->spec->scenario;
    uint64_t played_ns = now_ns - play->round_start_ns;

    /* A process that was stopped skips the rounds that it missed. */
    play->round_start_ns += MAX(played_ns / scenario->repeat_ns, 1) * scenario->repeat_ns;
    count_packets(play);
    coverage_rewind(play->coverage);
    play->next_step = 0;
    play->repeated = true;
    rewind_link(play);
    /* Or a packet could slip through between the rewind and the round's first step. */
    for (size_t i = 0; i < scenario->count && scenario->steps[i].at_ns == 0; i++)
        merge_change(&play->link, &scenario->steps[i].link);
    if (changes_link(&play->link))
        route_set_link(play->route, &play->link);
}

static void on_timer(LOOP_ARG)
{
    struct play *play = arg;
    uint64_t now_ns = clock_now_ns();
    uint64_t due_ns;

    while ((due_ns = play_deadline(play)) <= now_ns) {
        if (play->next_step < play->spec->scenario->count)
            play_step(play);
        else
            play_next_round(play, now_ns);
    }
    if (due_ns != NEVER)
        loop_after(play->timer, due_ns - MIN(clock_now_ns(), due_ns));
}

static uint64_t mix_link(uint64_t digest, struct link_spec *const netem[DIRECTIONS])
{
    for (size_t d = 0; d < DIRECTIONS; d++) {
        for (const char *c = netem[d] ? link_spec_text(netem[d]) : ""; *c; c++)
            digest = random_mix(digest, (uint8_t)*c);
        digest = random_mix(digest, 0);
    }
    return digest;
}

/* Tells whether the file that the next program reads says the same. */
static uint64_t digest_of(const struct scenario *scenario)
{
    uint64_t digest = random_mix(scenario->repeat_ns, scenario->awaits_packet);

    for (const struct scenario_step *s = scenario->steps; s < scenario->steps + scenario->count;
         s++) {
        digest = random_mix(random_mix(digest, s->at_ns), s->rebind);
        digest = random_mix(random_mix(digest, s->link.changes[UP]), s->link.changes[DOWN]);
        digest = mix_link(digest, s->link.netem);
    }
    return digest;
}

static void retrace_link(struct play *play)
{
    rewind_link(play);
    for (size_t i = 0; i < play->next_step; i++)
        merge_change(&play->link, &play->spec->scenario->steps[i].link);
}

/* After the route's id. False if what is restored was another scenario's. */
static bool play_keep(struct play *play, struct saved *saved)
{
    const struct scenario *scenario = play->spec->scenario;
    uint64_t digest = digest_of(scenario);
    uint64_t own_link = mix_link(0, play->spec->netem);
    bool has_new_link;

    if (saved_unsigned(saved, 2, digest, UINT64_MAX) != digest)
        return false;
    has_new_link = saved_unsigned(saved, 3, own_link, UINT64_MAX) != own_link;
    SAVED_UNSIGNED(saved, 4, play->round_start_ns);
    play->round_start_ns = MIN(play->round_start_ns, clock_now_ns());
    SAVED_UP_TO(saved, 5, play->next_step, scenario->count);
    SAVED_BOOL(saved, 6, play->repeated);
    SAVED_BOOL(saved, 7, play->waiting);
    SAVED_BOOL(saved, 8, play->link.changes[UP]);
    SAVED_BOOL(saved, 9, play->link.changes[DOWN]);
    if (saved_enter(saved, 10, true)) {
        coverage_keep(play->coverage, scenario->count, saved);
        saved_leave(saved);
    }
    if (saved->restoring)
        retrace_link(play);
    /* Otherwise the route has the link that it had, perhaps one from the API. */
    if (has_new_link && changes_link(&play->link))
        route_set_link(play->route, &play->link);
    return true;
}

/* Goes into the route's saved play, if it had one. */
static bool find_kept(const struct playback *playback, const struct route *route,
                      struct saved *saved)
{
    saved_start_restoring(saved, playback->kept.data, playback->kept.len);
    for (; saved_enter(saved, 1, true); saved_leave(saved))
        if (saved_unsigned(saved, 1, 0, UINT64_MAX) == route_id(route))
            return true;
    return false;
}

static void play_start(struct playback *playback, struct route *route)
{
    const struct scenario *scenario = route_spec_of(route)->scenario;
    struct coverage *coverage = coverage_new(scenario->count);
    struct play *play = calloc(1, sizeof *play);
    struct saved kept;

    if (!play || !coverage) {
        log_error("scenario not started", FIELD_TEXT("route", route_spec_of(route)->name),
                  FIELD_TEXT("error", "out of memory"));
        free(coverage);
        free(play);
        return;
    }
    play->timer = evtimer_new(control_base(playback->control), on_timer, play);
    play->route_id = route_id(route);
    play->route = route;
    play->spec = route_spec_ref(route_spec_of(route));
    play->control = playback->control;
    play->relay = control_relay(playback->control);
    play->coverage = coverage;
    play->waiting = scenario->awaits_packet;
    play->round_start_ns = clock_now_ns();
    if (find_kept(playback, route, &kept) && !play_keep(play, &kept))
        route_set_link(route, NULL);
    play->waiting = play->waiting && route_await_packet(route, true);
    scenario_warn(scenario, play->spec->name);
    list_append(&playback->plays, &play->node);
    on_timer(-1, 0, play);
}

/* A reload that leaves the scenario as it was does not disturb its timeline. */
static void play_carry_over(struct play *play, struct route *route)
{
    struct route_spec *old = play->spec;

    play->route = route;
    if (old == route_spec_of(route))
        return;
    play->spec = route_spec_ref(route_spec_of(route));
    retrace_link(play);
    if (changes_link(&play->link))
        route_set_link(route, &play->link);
    route_spec_unref(old);
}

static struct play *find_play(const struct playback *playback, uint64_t id)
{
    LIST_EACH_OF (struct play, play, &playback->plays, node)
        if (play->route_id == id)
            return play;
    return NULL;
}

static void on_route(struct watcher *watcher, struct route *route, enum route_change change)
{
    struct playback *playback = CONTAINER_OF(watcher, struct playback, watcher);
    const struct scenario *wanted =
        change == ROUTE_STOPPING ? NULL : route_spec_of(route)->scenario;
    struct play *play = find_play(playback, route_id(route));
    struct saved kept;

    if (checkpoint_is_check(control_checkpoint(playback->control)))
        return;
    if (!wanted && change == ROUTE_STARTED && find_kept(playback, route, &kept))
        route_set_link(route, NULL);
    if (play && scenario_equal(play->spec->scenario, wanted)) {
        play_carry_over(play, route);
        return;
    }
    if (play) {
        if (change != ROUTE_STOPPING)
            route_set_link(route, NULL);
        play_end(play);
    }
    if (wanted)
        play_start(playback, route);
}

static void on_event(struct watcher *watcher, const struct relay_event *event)
{
    struct playback *playback = CONTAINER_OF(watcher, struct playback, watcher);
    struct play *play =
        event->kind == EVENT_FIRST_PACKET ? find_play(playback, event->route_id) : NULL;

    if (!play || !play->waiting)
        return;
    play->round_start_ns = clock_now_ns();
    play->waiting = route_await_packet(play->route, false);
    log_info("scenario started by the first packet", FIELD_TEXT("route", play->spec->name));
    on_timer(-1, 0, play);
}

static void on_resumed(struct watcher *watcher)
{
    CONTAINER_OF(watcher, struct playback, watcher)->kept = (struct reader){ 0 };
}

/* A play is restored only when its route starts, so until then their record stays whole. */
static void playback_keep(struct control *control, void *state, struct saved *saved)
{
    struct playback *playback = state;

    (void)control;
    if (saved->restoring) {
        saved_view(saved, 1, &playback->kept, SIZE_MAX);
        return;
    }
    if (!saved_enter(saved, 1, true))
        return;
    LIST_EACH_OF (struct play, play, &playback->plays, node) {
        if (!saved_enter(saved, 1, true))
            break;
        saved_unsigned(saved, 1, play->route_id, UINT64_MAX);
        play_keep(play, saved);
        saved_leave(saved);
    }
    saved_leave(saved);
}

static bool playback_open(struct control *control, void **state, struct error *err)
{
    struct playback *playback = calloc(1, sizeof *playback);

    if (!playback)
        return error_no_memory(err);
    playback->control = control;
    playback->watcher.route = on_route;
    playback->watcher.event = on_event;
    playback->watcher.resumed = on_resumed;
    list_init(&playback->plays);
    control_watch(control, &playback->watcher);
    *state = playback;
    return true;
}

static void playback_close(struct control *control, void *state)
{
    struct playback *playback = state;

    control_unwatch(control, &playback->watcher);
    LIST_EACH_OF (struct play, play, &playback->plays, node)
        play_end(play);
    free(playback);
}

const struct service scenario_service = {
    .open = playback_open, .close = playback_close, .keep = playback_keep, .part = PART_SCENARIOS
};
