/*
 * The control thread: it owns the relay, the store and the event loop, and is where the HTTP APIs
 * and a command's own timers attach. Everything here is for that thread alone.
 */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "config/config.h"
#include "control/upgrade.h"
#include "model/command.h"
#include "model/event.h"
#include "relay/plan.h"
#include "relay/relay.h"
#include "relay/remote.h"
#include "store/store.h"

#include <event2/event.h>

struct control;
struct resolver;

/*
 * Owns the config from now on, even on failure. No route runs yet. The checkpoint, which may be
 * NULL, is borrowed until control_resume().
 */
struct control *control_new(struct config *config, struct checkpoint *checkpoint,
                            struct error *err);
void control_free(struct control *control);

/* Runs the loop until control_quit(). */
void control_run(struct control *control);
void control_quit(struct control *control);
bool control_is_quitting(const struct control *control);
/* For work that was asked for and is lost, such as a report: the process is to exit with 1. */
void control_fail_at_exit(struct control *control, const struct error *err);
bool control_succeeded(const struct control *control, struct error *err);
/* Ends every call that is still under way, with an error, and stops the relay. */
void control_stop(struct control *control);

struct event_base *control_base(struct control *control);
struct relay *control_relay(struct control *control);
struct resolver *control_resolver(struct control *control);
struct store *control_store(struct control *control);
/* Valid until the next reload. */
const struct config *control_config(const struct control *control);
/* What it is starting from. NULL on a fresh start, and once it has resumed. */
struct checkpoint *control_checkpoint(const struct control *control);
void control_set_upgrader(struct control *control, struct upgrader *upgrader);
struct upgrader *control_upgrader(const struct control *control);

enum route_change { ROUTE_STARTED, ROUTE_CHANGED, ROUTE_STOPPING };

/* Embed it in whatever watches. Any function may be NULL. */
struct watcher {
    struct list node;
    void (*event)(struct watcher *watcher, const struct relay_event *event);
    void (*sanction)(struct watcher *watcher, const struct sanction *sanction,
                     enum sanction_change change);
    void (*route)(struct watcher *watcher, struct route *route, enum route_change change);
    void (*step)(struct watcher *watcher, struct route *route, const struct scenario_step *step);
    /* Every saved route that is to come back has done so. */
    void (*resumed)(struct watcher *watcher);
    void (*upgrade)(struct watcher *watcher, const struct upgrade_result *result);
    bool wants_sessions; /* Events about sessions cost a wake-up each, so they are asked for. */
};

void control_watch(struct control *control, struct watcher *watcher);
void control_unwatch(struct control *control, struct watcher *watcher);
/* Tells the watchers that a scenario has played this step. */
void control_announce_step(struct control *control, struct route *route,
                           const struct scenario_step *step);
void control_announce_route(struct control *control, struct route *route, enum route_change change);
void control_announce_upgrade(struct control *control, const struct upgrade_result *result);
/* After a route was removed or replaced. */
void control_reap_soon(struct control *control);
