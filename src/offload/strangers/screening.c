#include "offload/strangers/screening.h"

#include "base/clock.h"
#include "base/log.h"
#include "model/access_spans.h"
#include "offload/strangers/bans.h"
#include "offload/strangers/doors.h"
#include "offload/strangers/lists.h"
#include "offload/timing.h"

#include <stdlib.h>

/* Strangers' datagrams a second. User space deals with fewer at little cost. */
enum { FLOOD_RATE = 1000, CALM_RATE = 100 };
#define CALM_NS (5 * NS_PER_S)
enum { IDLE_ROUNDS_MAX = 2 * NS_PER_S / TEND_INTERVAL_NS };

_Static_assert((int)SCREENS_MAX >= ROUTES_MAX, "every route can have a screen");

struct screening {
    struct screen_workers workers;
    struct sanctions *sanctions;
    struct screen_maps *maps;
    uint64_t round_ns; /* When the last one ended. */
    size_t count;
    struct screen *screens[SCREENS_MAX]; /* By place. */
    struct ban_copy bans;
    struct list_copies lists;
    struct doors doors;
};

struct screening *screening_new(struct relay *relay, struct forwarder *forwarder,
                                struct sanctions *sanctions, int routing, struct error *err)
{
    struct screening *screening = calloc_or_error(sizeof *screening, err);

    if (!screening)
        return NULL;
    screening->sanctions = sanctions;
    screening->maps = forwarder_screen_maps(forwarder);
    screening->round_ns = clock_now_ns();
    doors_init(&screening->doors, forwarder, routing);
    screen_workers_init(&screening->workers, screening->maps);
    relay_use_screen(relay, &screening->workers.hooks);
    return screening;
}

static void free_screen(struct screening *screening, struct screen *screen)
{
    doors_forget(&screening->doors, screen->place);
    list_copies_return(&screening->lists, screening->maps, screen->list);
    screening->screens[screen->place] = NULL;
    screening->count--;
    free(screen);
}

static void free_released(struct screening *screening)
{
    for (size_t place = 0; screening->count > 0 && place < SCREENS_MAX; place++)
        if (screening->screens[place] && screening->screens[place]->is_released)
            free_screen(screening, screening->screens[place]);
}

void screening_free(struct screening *screening)
{
    free_released(screening);
    ban_copy_fini(&screening->bans);
    doors_fini(&screening->doors);
    free(screening);
}

/* NULL without memory, or while the screens of routes that are gone fill the table. */
static struct screen *add_screen(struct screening *screening)
{
    uint32_t place = 0;
    struct screen *screen;

    while (place < SCREENS_MAX && screening->screens[place])
        place++;
    if (place == SCREENS_MAX || !(screen = calloc(1, sizeof *screen)))
        return NULL;
    *screen = (struct screen){ &screening->maps->states[place], place, NO_LIST };
    screening->screens[place] = screen;
    screening->count++;
    return screen;
}

/* False if the kernel has no room for the route's lists. */
static bool follow_spec(struct screening *screening, struct route *route, struct screen *screen)
{
    uint32_t old = screen->list;

    if (!list_copies_take(&screening->lists, screening->maps, route_spec_of(route),
                          &screen->list)) {
        screen->list = old;
        return false;
    }
    route_run(route, screen_start);
    list_copies_return(&screening->lists, screening->maps, old);
    return true;
}

static bool has_work(const struct screening *screening, const struct route *route,
                     const struct screen_report *report)
{
    return report->judges_content || !access_is_open(&route_spec_of(route)->access) ||
           sanctions_count(screening->sanctions, SANCTION_BAN) > 0;
}

static void tell(struct screen *screen, const struct route *route, enum screen_news news,
                 const char *reason)
{
    const char *name = route_spec_of(route)->name;

    if (news == screen->told)
        return;
    if (news == NEWS_SCREENED)
        log_info("strangers are screened in the kernel", FIELD_TEXT("route", name));
    else if (news != NEWS_NONE)
        log_info("not screened: this route's strangers stay in user space",
                 FIELD_TEXT("reason", reason), FIELD_TEXT("route", name));
    else if (screen->told == NEWS_SCREENED)
        log_info("strangers are back in user space", FIELD_TEXT("route", name));
    screen->told = news;
}

static uint64_t rate_of(const struct screening *screening, uint64_t count)
{
    return count * MS_PER_S /
           (MAX(clock_now_ns() - screening->round_ns, TEND_INTERVAL_NS) / NS_PER_MS);
}

/* Only the kernel's counts show that the flood comes through a door. */
static void tell_effect(const struct screening *screening, const struct route *route,
                        struct screen *screen, const struct screen_report *report)
{
    if (rate_of(screening, report->screened) >= CALM_RATE) {
        screen->idle_rounds = 0;
        tell(screen, route, NEWS_SCREENED, NULL);
    } else if (rate_of(screening, report->strangers) >= FLOOD_RATE &&
               doors_any_open(&screening->doors, screen->place) &&
               ++screen->idle_rounds == IDLE_ROUNDS_MAX) {
        tell(screen, route, NEWS_IDLE,
             "the flood has nothing that the kernel may drop or answer, or it comes in on another "
             "interface than the one that leads back");
    }
}

static void keep_up(struct screening *screening, struct route *route, struct screen *screen,
                    const struct screen_report *report)
{
    if (report->obstacle) {
        tell(screen, route, NEWS_OBSTACLE, report->obstacle);
        return;
    }
    if (!screen->is_current && !follow_spec(screening, route, screen)) {
        tell(screen, route, NEWS_OBSTACLE, "the kernel has no room for its lists");
        return;
    }
    for (size_t i = 0; i < report->sample_count; i++)
        doors_learn(&screening->doors, &report->samples[i], screen->place);
    tell_effect(screening, route, screen, report);
}

void screening_tend(struct screening *screening, struct route *route,
                    const struct screen_report *report)
{
    struct screen *screen = report->screen;
    uint64_t now_ns = clock_now_ns();
    uint64_t rate = rate_of(screening, report->strangers);

    if (!screen) {
        if (rate < FLOOD_RATE || !has_work(screening, route, report) ||
            !(screen = add_screen(screening)))
            return;
        route_call(route, screen_adopt, screen);
    }
    if (rate >= CALM_RATE)
        screen->busy_ns = now_ns;
    if (now_ns - screen->busy_ns < CALM_NS) {
        keep_up(screening, route, screen, report);
        return;
    }
    route_run(route, screen_release);
    tell(screen, route, NEWS_NONE, NULL);
}

void screening_end_round(struct screening *screening, bool routing_changed)
{
    screening->round_ns = clock_now_ns();
    free_released(screening);
    if (screening->count > 0)
        ban_copy_continue(&screening->bans, screening->maps, screening->sanctions);
    doors_review(&screening->doors, routing_changed, screening->round_ns);
}

void screening_follow_sanction(struct screening *screening, const struct sanction *sanction,
                               bool is_in_force)
{
    ban_copy_follow(&screening->bans, sanction, is_in_force);
}
