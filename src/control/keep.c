#include "control/keep.h"

#include "base/clock.h"
#include "control/core.h"
#include "control/moves.h"
#include "control/resume_folder.h"
#include "engine/session.h"
#include "moderation/keep.h"
#include "relay/keep.h"

#include <stdlib.h>
#include <string.h>

bool control_is_settled(struct control *control)
{
    return !relay_reap(control->relay) && control->move_count == 0 &&
           control->inquiries.count == 0 && control->posts.count == 0 &&
           control->protocol_lookups == 0 && control->reloads_under_way == 0 &&
           store_is_settled(control->store);
}

void control_settle(struct control *control)
{
    inquiries_cut_short(control);
    moves_expire(control, true);
    posts_cut_short(&control->posts);
    while (relay_reap(control->relay))
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
}

void control_park(struct control *control)
{
    relay_park(control->relay);
    store_poll(control->store);
    control_take_queued(control);
}

void control_unpark(struct control *control)
{
    relay_unpark(control->relay);
}

static void keep_roll(struct roll *roll, struct saved *saved, uint32_t number)
{
    for (size_t place = 0; place < ROLL_MAX; place++) {
        struct roll_entry *entry = &roll->entries[place];

        if (!saved_enter(saved, number, entry->run != 0))
            continue;
        SAVED_UNSIGNED(saved, 1, entry->run);
        SAVED_UP_TO(saved, 2, entry->heard_ns, INT64_MAX);
        SAVED_BOOL(saved, 3, entry->late);
        saved_leave(saved);
    }
}

static void keep_wait(struct kept_wait *wait, struct saved *saved)
{
    saved_text(saved, 1, wait->route, sizeof wait->route);
    saved_text(saved, 2, wait->why.text, sizeof wait->why.text);
    saved_leave(saved);
}

static void keep_waits(struct control *control, struct saved *saved, uint32_t number)
{
    for (struct route *route = NULL; (route = relay_next_route(control->relay, route));) {
        struct kept_wait wait;

        if (!saved_enter(saved, number, route_wait(route) != NULL))
            continue;
        memcpy(wait.route, route_spec_of(route)->name, sizeof wait.route);
        wait.why = route_wait(route)->why;
        keep_wait(&wait, saved);
    }
    while (control->kept_wait_count < ROUTES_MAX && saved_enter(saved, number, false)) {
        struct kept_wait wait = { 0 };

        keep_wait(&wait, saved);
        if (!control->kept_waits && !(control->kept_waits = calloc(ROUTES_MAX, sizeof wait)))
            saved_fail_no_memory(saved);
        else
            control->kept_waits[control->kept_wait_count++] = wait;
    }
}

static bool keep_own_part(struct control *control, struct checkpoint *checkpoint, struct error *err)
{
    struct saved *saved = checkpoint_enter(checkpoint, PART_CONTROL);

    if (!saved)
        return true;
    keep_roll(&control->inquiries.roll, saved, 1);
    keep_waits(control, saved, 2);
    resume_folder_keep(control->resume_folder, 3, saved);
    return checkpoint_leave(checkpoint, err);
}

/* A failure stays in the checkpoint, and checkpoint_end() reports it. */
void control_save(struct control *control, struct checkpoint *checkpoint)
{
    struct saved *saved = checkpoint_enter(checkpoint, PART_STORE);
    struct error err;

    if (saved) {
        store_save(control->store, saved);
        checkpoint_leave(checkpoint, &err);
    }
    keep_own_part(control, checkpoint, &err);
    if ((saved = checkpoint_enter(checkpoint, PART_RELAY))) {
        relay_keep(control->relay, saved);
        checkpoint_leave(checkpoint, &err);
    }
}

bool control_restore(struct control *control, struct error *err)
{
    struct checkpoint *checkpoint = control->checkpoint;
    struct saved *saved;

    if (!checkpoint)
        return true;
    if (!keep_own_part(control, checkpoint, err))
        return false;
    saved = checkpoint_enter(checkpoint, PART_RELAY);
    if (!saved)
        return error_set(err, "cannot restore the saved state: it has no routes");
    relay_keep(control->relay, saved);
    return checkpoint_leave(checkpoint, err);
}

static void confirm_names(struct shard *shard, void *names)
{
    SESSION_EACH (session, shard)
        names_confirm(names, session->view.id);
}

bool control_resume(struct control *control, struct error *err)
{
    struct names *names = store_names(control->store);
    bool ok;

    if (!control->checkpoint)
        return true;
    ok = relay_resume(control->relay, control->config->defaults, err);
    control->checkpoint = NULL;
    control_reap_soon(control);
    for (struct route *route = NULL;
         names_count(names) > 0 && (route = relay_next_route(control->relay, route));)
        route_call(route, confirm_names, names);
    names_release_unconfirmed(names, clock_now_ns());
    LIST_EACH_OF (struct watcher, watcher, &control->watchers, node)
        if (watcher->resumed)
            watcher->resumed(watcher);
    return ok;
}
