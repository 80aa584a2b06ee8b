#include "games/ddnet/hub/spectator.h"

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

/* In integers, by type. Items of the other types state their size. */
static const uint8_t item_sizes[] = { 0,  10, 6, 5, 4, 3, 8, 4, 15, 22, 5,
                                      17, 3,  2, 2, 2, 2, 3, 3, 3,  3 };

static void forget_parts(struct ddnet_camera *camera)
{
    free(camera->parts);
    camera->parts = NULL;
    camera->parts_len = 0;
    camera->next_part = 0;
}

void ddnet_camera_reset(struct ddnet_camera *camera)
{
    forget_parts(camera);
    *camera = (struct ddnet_camera){ 0 };
}

bool ddnet_camera_is_spectating(const struct ddnet_camera *camera)
{
    return (camera->flagged && !camera->flag_lags) || camera->detached || camera->asked;
}

bool ddnet_camera_is_reading(const struct ddnet_camera *camera)
{
    return camera->detached || camera->snapshots_to_read > 0;
}

void ddnet_camera_check(struct ddnet_camera *camera)
{
    camera->snapshots_to_read = MAX(camera->snapshots_to_read, SNAPSHOTS_FOR_A_CHECK);
}

void ddnet_camera_see_flags(struct ddnet_camera *camera, int32_t player_flags)
{
    camera->flagged = player_flags & PLAYER_FLAG_SPECTATING;
    camera->flag_lags &= camera->flagged;
}

static bool toggles_pause(const char *text)
{
    static const char *const commands[] = { "/pause", "/spec", "/pausevoted", "/specvoted" };
    size_t len = text ? strcspn(text, " ") : 0;

    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        if (strlen(commands[i]) == len && strncasecmp(text, commands[i], len) == 0)
            return true;
    }
    return false;
}

void ddnet_camera_see_request(struct ddnet_camera *camera, const struct ddnet_message *message)
{
    struct reader r = message->fields;
    int32_t team;

    if (message->kind == DDNET_CL_SETTEAM && ddnet_read_int(&r, &team))
        camera->asked = team < 0;
    else if (message->kind == DDNET_CL_SETSPECTATORMODE)
        camera->asked = !camera->detached;
    else if (message->kind == DDNET_CL_SAY && toggles_pause(ddnet_message_text(message)))
        camera->asked = !camera->asked && !camera->detached;
    else if (message->kind != DDNET_ENTERGAME)
        return;
    camera->snapshots_to_read = SNAPSHOTS_AFTER_REQUEST;
}

static bool skip_ints(struct reader *r, int32_t count)
{
    int32_t ignored;

    while (count > 0 && ddnet_read_int(r, &ignored))
        count--;
    return count == 0;
}

static bool read_item(struct reader *r, int32_t *type)
{
    int32_t size;

    if (!ddnet_read_int(r, type) || !skip_ints(r, 1))
        return false;
    if (*type > 0 && (size_t)*type < ARRAY_LEN(item_sizes))
        return skip_ints(r, item_sizes[*type]);
    return ddnet_read_int(r, &size) && skip_ints(r, size);
}

/* A delta lists the keys of the items that went, then the items that came or changed. */
static bool read_delta(struct ddnet_camera *camera, struct reader r, bool from_nothing)
{
    bool detached = camera->detached && !from_nothing;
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
        if (!read_item(&r, &value))
            return false;
        detached |= value == ITEM_SPECTATOR_INFO;
    }
    if (reader_left(&r) > 0)
        return false;
    camera->flag_lags |= camera->detached && !detached;
    camera->detached = detached;
    camera->asked &= !detached;
    return true;
}

static bool add_part(struct ddnet_camera *camera, int32_t tick, int32_t part, struct reader data)
{
    uint8_t *parts;

    if (part == 0) {
        forget_parts(camera);
        camera->parts_tick = tick;
    }
    if (tick != camera->parts_tick || part != camera->next_part || data.len == 0 ||
        data.len > SNAPSHOT_BYTES_MAX - camera->parts_len ||
        !(parts = realloc(camera->parts, camera->parts_len + data.len)))
        return false;
    memcpy(parts + camera->parts_len, data.data, data.len);
    camera->parts = parts;
    camera->parts_len += data.len;
    camera->next_part++;
    return true;
}

static void count_snapshot(struct ddnet_camera *camera)
{
    forget_parts(camera);
    if (camera->snapshots_to_read > 0 && --camera->snapshots_to_read == 0)
        camera->asked = false;
}

bool ddnet_camera_see_snapshot(struct ddnet_camera *camera, const struct ddnet_message *message)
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
        count_snapshot(camera);
        return true;
    }
    understood = ddnet_read_int(&r, &tick) && ddnet_read_int(&r, &ticks_since_base) &&
                 (message->kind == DDNET_SNAPSINGLE ||
                  (ddnet_read_int(&r, &part_count) && ddnet_read_int(&r, &part))) &&
                 skip_ints(&r, 1) && ddnet_read_int(&r, &size) &&
                 reader_part(&r, (size_t)size, &data);
    if (understood && part_count > 1) {
        understood = add_part(camera, tick, part, data);
        if (understood && camera->next_part < part_count)
            return true;
        data = reader_of(camera->parts, camera->parts_len);
    }
    understood = understood && read_delta(camera, data, ticks_since_base > tick);
    count_snapshot(camera);
    return understood;
}
