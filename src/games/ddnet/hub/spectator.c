#include "games/ddnet/hub/spectator.h"

#include "games/ddnet/wire/chat.h"
#include "games/ddnet/wire/speech.h"

#include <stdlib.h>
#include <string.h>

enum {
    PLAYER_FLAG_SPECTATING = 1 << 5,
    /* The server puts this item in a player's snapshots while that player spectates or pauses. */
    ITEM_SPECTATOR_INFO = 12,
    /* Two seconds' worth, which is time enough for the server to act on a request. */
    SNAPSHOTS_AFTER_REQUEST = 50,
    SNAPSHOTS_FOR_A_CHECK = 3,
    SNAPSHOT_BYTES_MAX = 65536,
};

static void forget_parts(struct ddnet_spectator *spectator)
{
    free(spectator->parts);
    spectator->parts = NULL;
    spectator->parts_len = 0;
    spectator->next_part = 0;
}

void ddnet_spectator_reset(struct ddnet_spectator *spectator)
{
    forget_parts(spectator);
    *spectator = (struct ddnet_spectator){ 0 };
}

bool ddnet_spectator_is_spectating(const struct ddnet_spectator *spectator)
{
    return (spectator->flagged && !spectator->flag_lags) || spectator->detached || spectator->asked;
}

bool ddnet_spectator_is_reading(const struct ddnet_spectator *spectator)
{
    return spectator->detached || spectator->snapshots_to_read > 0;
}

void ddnet_spectator_check(struct ddnet_spectator *spectator)
{
    spectator->snapshots_to_read = MAX(spectator->snapshots_to_read, SNAPSHOTS_FOR_A_CHECK);
}

void ddnet_spectator_see_flags(struct ddnet_spectator *spectator, int32_t player_flags)
{
    spectator->flagged = player_flags & PLAYER_FLAG_SPECTATING;
    spectator->flag_lags &= spectator->flagged;
}

void ddnet_spectator_see_request(struct ddnet_spectator *spectator,
                                 const struct ddnet_message *message)
{
    struct reader r = message->fields;
    struct ddnet_speech speech;
    int32_t team;

    if (message->kind == DDNET_CL_SETTEAM && ddnet_read_int(&r, &team))
        spectator->asked = team < 0;
    else if (message->kind == DDNET_CL_SETSPECTATORMODE)
        spectator->asked = !spectator->detached;
    else if (ddnet_chat_toggles_pause(ddnet_speech_command(message, &speech)))
        spectator->asked = !spectator->asked && !spectator->detached;
    else if (message->kind != DDNET_ENTERGAME)
        return;
    spectator->snapshots_to_read = SNAPSHOTS_AFTER_REQUEST;
}

static bool skip_ints(struct reader *r, int32_t count)
{
    int32_t ignored;

    while (count > 0 && ddnet_read_int(r, &ignored))
        count--;
    return count == 0;
}

static bool read_item(const struct ddnet_wire *wire, struct reader *r, int32_t *type)
{
    int32_t size;

    if (!ddnet_read_int(r, type) || !skip_ints(r, 1))
        return false;
    if (*type > 0 && (size_t)*type < wire->item_size_count)
        return skip_ints(r, wire->item_sizes[*type]);
    return ddnet_read_int(r, &size) && skip_ints(r, size);
}

/* A delta lists the keys of the items that went, then the items that came or changed. */
static bool read_delta(struct ddnet_spectator *spectator, const struct ddnet_wire *wire,
                       struct reader r, bool from_nothing)
{
    bool detached = spectator->detached && !from_nothing;
    int32_t gone;
    int32_t changed;
    int32_t value;

    if (!ddnet_read_int(&r, &gone) || !ddnet_read_int(&r, &changed) || !skip_ints(&r, 1))
        return false;
    for (; gone > 0; gone--) {
        if (!ddnet_read_int(&r, &value))
            return false;
        detached &= (uint32_t)value >> 16 != ITEM_SPECTATOR_INFO;
    }
    for (; changed > 0; changed--) {
        if (!read_item(wire, &r, &value))
            return false;
        detached |= value == ITEM_SPECTATOR_INFO;
    }
    if (reader_left(&r) > 0)
        return false;
    spectator->flag_lags |= spectator->detached && !detached;
    spectator->detached = detached;
    spectator->asked &= !detached;
    return true;
}

static bool add_part(struct ddnet_spectator *spectator, int32_t tick, int32_t part,
                     struct reader data)
{
    uint8_t *parts;

    if (part == 0) {
        forget_parts(spectator);
        spectator->parts_tick = tick;
    }
    if (tick != spectator->parts_tick || part != spectator->next_part || data.len == 0 ||
        data.len > SNAPSHOT_BYTES_MAX - spectator->parts_len ||
        !(parts = realloc(spectator->parts, spectator->parts_len + data.len)))
        return false;
    memcpy(parts + spectator->parts_len, data.data, data.len);
    spectator->parts = parts;
    spectator->parts_len += data.len;
    spectator->next_part++;
    return true;
}

static void count_snapshot(struct ddnet_spectator *spectator)
{
    forget_parts(spectator);
    if (spectator->snapshots_to_read > 0 && --spectator->snapshots_to_read == 0)
        spectator->asked = false;
}

bool ddnet_spectator_see_snapshot(struct ddnet_spectator *spectator,
                                  const struct ddnet_message *message)
{
    struct reader r = message->fields;
    struct reader data;
    int32_t tick;
    int32_t ticks_since_base;
    int32_t part_count = 1;
    int32_t part = 0;
    int32_t size;
    bool understood;

    if (message->kind == DDNET_SNAPEMPTY) {
        count_snapshot(spectator);
        return true;
    }
    understood = ddnet_read_int(&r, &tick) && ddnet_read_int(&r, &ticks_since_base) &&
                 (message->kind == DDNET_SNAPSINGLE ||
                  (ddnet_read_int(&r, &part_count) && ddnet_read_int(&r, &part))) &&
                 skip_ints(&r, 1) && ddnet_read_int(&r, &size) &&
                 reader_part(&r, (size_t)size, &data);
    if (understood && part_count > 1) {
        understood = add_part(spectator, tick, part, data);
        if (understood && spectator->next_part < part_count)
            return true;
        data = reader_of(spectator->parts, spectator->parts_len);
    }
    understood = understood && read_delta(spectator, message->wire, data, ticks_since_base > tick);
    count_snapshot(spectator);
    return understood;
}

void ddnet_spectator_keep(struct ddnet_spectator *spectator, struct saved *saved)
{
    SAVED_BOOL(saved, 1, spectator->flagged);
    SAVED_BOOL(saved, 2, spectator->detached);
    SAVED_BOOL(saved, 3, spectator->asked);
    SAVED_BOOL(saved, 4, spectator->flag_lags);
    SAVED_UNSIGNED(saved, 5, spectator->snapshots_to_read);
    saved_heap_bytes(saved, 6, &spectator->parts, &spectator->parts_len, SNAPSHOT_BYTES_MAX);
    SAVED_INT32(saved, 7, spectator->parts_tick);
    spectator->next_part =
        (int32_t)saved_signed(saved, 8, spectator->next_part, 0, SNAPSHOT_BYTES_MAX);
}
