#include "games/ddnet/listing/keep.h"

#include <string.h>

#define SERIAL_MAX (INT64_MAX / 2)

void listing_status_keep(struct listing_status *status, struct saved *saved, uint32_t number)
{
    if (!saved_enter(saved, number, true))
        return;
    SAVED_UP_TO(saved, 1, status->state, LISTING_STATES - 1);
    saved_text(saved, 2, status->reason, sizeof status->reason);
    saved_leave(saved);
}

/* The address comes in parts, since a worker may not parse it. */
static void keep_target(struct ddnet_register_target *target, struct saved *saved)
{
    struct url *url = &target->url;

    saved_text(saved, 1, url->text, sizeof url->text);
    SAVED_BOOL(saved, 2, url->secure);
    saved_endpoint(saved, 3, &url->server);
    saved_text(saved, 4, url->authority, sizeof url->authority);
    saved_text(saved, 5, url->target, sizeof url->target);
    saved_addr(saved, 6, &target->address);
    saved_text(saved, 7, target->community_token, sizeof target->community_token);
}

static void keep_registration(struct ddnet_registration *one, struct saved *saved)
{
    uint64_t due_ns = one->busy ? 0 : one->due_ns;

    SAVED_BOOL(saved, 1, one->active);
    SAVED_BOOL(saved, 2, one->may_be_listed);
    SAVED_BOOL(saved, 3, one->hurried);
    SAVED_BOOL(saved, 4, one->has_new_token);
    SAVED_UNSIGNED(saved, 5, one->failures);
    SAVED_UNSIGNED(saved, 6, one->challenges_awaited);
    SAVED_UNSIGNED(saved, 7, due_ns);
    saved_text(saved, 8, one->token, sizeof one->token);
    listing_status_keep(&one->status, saved, 9);
    SAVED_UP_TO(saved, 10, one->logged, LISTING_STATES - 1);
    if (saved->restoring)
        one->due_ns = due_ns;
}

void ddnet_register_keep(struct ddnet_register *reg, struct saved *saved)
{
    struct reader entry = reader_of(reg->entry, reg->entry_len);

    if (saved_enter(saved, 1, true)) {
        keep_target(&reg->target, saved);
        saved_leave(saved);
    }
    saved_text(saved, 2, reg->secret, sizeof reg->secret);
    saved_text(saved, 3, reg->challenge_secret, sizeof reg->challenge_secret);
    SAVED_UNSIGNED(saved, 4, reg->connless_token);
    reg->serial = saved_signed(saved, 5, reg->serial, 0, SERIAL_MAX);
    SAVED_INT64(saved, 6, reg->accepted_serial);
    SAVED_UNSIGNED(saved, 7, reg->next_change_ns);
    for (size_t slot = 0; slot < REGISTRATIONS_MAX && saved_enter(saved, 8, true); slot++) {
        keep_registration(&reg->registrations[slot], saved);
        saved_leave(saved);
    }
    saved_view(saved, 9, &entry, sizeof reg->entry);
    memmove(reg->entry, entry.data, entry.len);
    reg->entry_len = entry.len;
}
