#include "games/ddnet/moderation/naming.h"

#include "base/text.h"
#include "games/ddnet/disconnect.h"
#include "games/ddnet/moderation/name_rule.h"
#include "games/ddnet/stream/inject.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A stock server ignores a rename for 5 s after the last one, and says nothing. */
#define ATTEMPT_INTERVAL_NS (2 * NS_PER_S)

enum { ATTEMPTS = 15 };

/* Each new name takes a mutex and, with a shared store, a write. */
static const struct rate rename_rate = { 32, 250 * NS_PER_MS };

/* NULL unless the message sets a name, and the server would read it. */
static const char *name_in(const struct ddnet_message *message)
{
    struct reader r = message->fields;
    const char *name;

    if ((message->kind != DDNET_CL_STARTINFO && message->kind != DDNET_CL_CHANGEINFO) ||
        !reader_string(&r, &name) || !utf8_valid(name, strlen(name)))
        return NULL;
    return name;
}

struct ddnet_message ddnet_naming_last_request(const struct ddnet_naming *naming)
{
    return ddnet_message_of(naming->request_wire, naming->request, naming->request_len);
}

static const char *last_wanted(const struct ddnet_naming *naming)
{
    struct ddnet_message request = ddnet_naming_last_request(naming);

    return name_in(&request);
}

static bool is_answered(const struct ddnet_naming *naming, const char *wanted)
{
    return naming->claimed && strcmp(last_wanted(naming), wanted) == 0;
}

static bool note_request(struct ddnet_naming *naming, const struct ddnet_message *message)
{
    const struct reader *body = &message->fields;
    uint8_t *copy = realloc(naming->request, body->len);

    if (!copy)
        return false;
    naming->request = memcpy(copy, body->data, body->len);
    naming->request_len = body->len;
    naming->request_wire = message->wire;
    return true;
}

/* While a rename is unconfirmed, the name before it stays the player's too. */
static void grant(struct protocol_context *ctx, bool unconfirmed)
{
    struct ddnet_naming *naming = &ddnet_player_of(ctx)->naming;
    char granted[GAME_NAME_MAX + 1];

    naming->claimed = ddnet_settings_of(ctx->route->spec)->unique_names &&
                      protocol_claim_name(ctx, last_wanted(naming), unconfirmed, granted);
    if (!naming->claimed)
        ddnet_name_rule.trim(granted, last_wanted(naming));
    if (strcmp(granted, naming->granted) != 0) {
        protocol_log(ctx, LOG_INFO, "player named", FIELD_TEXT("name", granted));
        protocol_emit(ctx, EVENT_SESSION_NAMED, granted, 0);
    }
    protocol_resume_state_changed(ctx);
    memcpy(naming->granted, granted, sizeof granted);
    if (!unconfirmed)
        memcpy(naming->shown, granted, sizeof granted);
}

/* False if the player asks too often. */
static bool take_request(struct protocol_context *ctx, const struct ddnet_message *message,
                         const char *wanted)
{
    struct ddnet_naming *naming = &ddnet_player_of(ctx)->naming;
    bool joining = message->kind == DDNET_CL_STARTINFO;
    bool answered = ddnet_settings_of(ctx->route->spec)->unique_names &&
                    is_answered(naming, wanted) &&
                    (!joining || strcmp(naming->shown, naming->granted) == 0);

    /* The server takes one of them, and we cannot know which, so all get the first one's name. */
    if (joining && naming->started)
        return true;
    if (!answered && !bucket_take(&naming->renames, rename_rate, 1, ctx->now_ns))
        return false;
    naming->started |= joining;
    if (note_request(naming, message) && !answered)
        grant(ctx, !joining);
    return true;
}

bool ddnet_naming_apply(struct protocol_context *ctx, struct ddnet_edit *edit)
{
    const struct ddnet_naming *naming = &ddnet_player_of(ctx)->naming;
    const char *wanted = name_in(&edit->message);

    if (!wanted)
        return true;
    if (!take_request(ctx, &edit->message, wanted))
        return !ddnet_settings_of(ctx->route->spec)->unique_names;
    if (naming->claimed && strcmp(wanted, naming->granted) != 0)
        ddnet_edit_replace(edit, wanted, naming->granted);
    return true;
}

bool ddnet_naming_would_change(struct protocol_context *ctx, const struct ddnet_message *message)
{
    const struct ddnet_naming *naming = &ddnet_player_of(ctx)->naming;
    const char *wanted = name_in(message);

    if (!wanted || !ddnet_settings_of(ctx->route->spec)->unique_names)
        return false;
    if (is_answered(naming, wanted))
        return strcmp(wanted, naming->granted) != 0;
    return !protocol_name_is_free(ctx, wanted);
}

/* Reads the server's "'old' changed name to 'new'". */
static bool read_rename(struct reader r, const char *old, char taken[GAME_NAME_MAX + 1])
{
    char opening[64];
    int32_t team;
    int32_t sender;
    const char *rest;
    size_t len;

    snprintf(opening, sizeof opening, "'%s' changed name to '", old);
    if (!ddnet_read_int(&r, &team) || !ddnet_read_int(&r, &sender) || sender >= 0 ||
        !reader_match(&r, opening, strlen(opening)) || !reader_string(&r, &rest))
        return false;
    len = strlen(rest);
    if (len < 2 || len > GAME_NAME_MAX + 1 || rest[len - 1] != '\'')
        return false;
    snprintf(taken, len, "%s", rest);
    return true;
}

void ddnet_naming_see_chat(struct protocol_context *ctx, const struct ddnet_message *message)
{
    struct ddnet_naming *naming = &ddnet_player_of(ctx)->naming;
    char taken[GAME_NAME_MAX + 1];
    char ignored[GAME_NAME_MAX + 1];

    if (!naming->request || !ddnet_wire_has(message->wire, DDNET_CL_CHANGEINFO) ||
        strcmp(naming->shown, naming->granted) == 0 ||
        !read_rename(message->fields, naming->shown, taken))
        return;
    if (strcmp(taken, naming->granted) == 0) {
        grant(ctx, false);
        return;
    }
    /* It took an earlier request, so that is the name to hold while the latest is pending. */
    memcpy(naming->shown, taken, sizeof taken);
    if (naming->claimed && protocol_claim_name(ctx, taken, false, ignored))
        grant(ctx, true);
}

bool ddnet_naming_reclaim(struct protocol_context *ctx)
{
    struct ddnet_naming *naming = &ddnet_player_of(ctx)->naming;

    if (!naming->claimed)
        return false;
    grant(ctx, true);
    if (!ddnet_wire_has(ddnet_player_of(ctx)->wire, DDNET_CL_CHANGEINFO)) {
        if (strcmp(naming->shown, naming->granted) != 0)
            ddnet_kick(ctx, "another player has your name. Connect again", "name taken");
        return true;
    }
    naming->attempts_left = ATTEMPTS;
    naming->attempt_ns = ctx->now_ns;
    ddnet_naming_wake(ctx);
    return true;
}

uint64_t ddnet_naming_deadline(const struct ddnet_naming *naming)
{
    return naming->attempts_left > 0 ? naming->attempt_ns : NEVER;
}

static void send_rename(struct protocol_context *ctx, const struct ddnet_naming *naming)
{
    struct reader r = ddnet_naming_last_request(naming).fields;
    uint8_t body[DDNET_BODY_MAX];
    struct writer w = writer_of(body, sizeof body);
    const char *wanted;
    const uint8_t *rest;
    size_t rest_len;

    reader_string(&r, &wanted);
    rest_len = reader_rest(&r, &rest);
    ddnet_write_id(&w, ddnet_player_of(ctx)->wire, DDNET_CL_CHANGEINFO);
    ddnet_write_string(&w, naming->granted, GAME_NAME_MAX);
    writer_bytes(&w, rest, rest_len);
    ddnet_inject(ctx, UP, &w);
}

void ddnet_naming_wake(struct protocol_context *ctx)
{
    struct ddnet_player *player = ddnet_player_of(ctx);
    struct ddnet_naming *naming = &player->naming;

    if (ddnet_naming_deadline(naming) > ctx->now_ns)
        return;
    naming->attempt_ns = ctx->now_ns + ATTEMPT_INTERVAL_NS;
    if (strcmp(naming->shown, naming->granted) == 0) {
        naming->attempts_left = 0;
    } else if (!player->loading) {
        naming->attempts_left--;
        send_rename(ctx, naming);
    }
}

void ddnet_naming_keep(struct ddnet_naming *naming, struct saved *saved, size_t request_max)
{
    bool is_sixup = naming->request_wire == &ddnet_wire_07;
    size_t request_len = MIN(naming->request_len, request_max);

    saved_text(saved, 1, naming->granted, sizeof naming->granted);
    saved_text(saved, 2, naming->shown, sizeof naming->shown);
    SAVED_BOOL(saved, 3, naming->claimed);
    SAVED_BOOL(saved, 4, naming->started);
    SAVED_UNSIGNED(saved, 5, naming->renames.full_at_ns);
    SAVED_UP_TO(saved, 6, naming->attempts_left, ATTEMPTS);
    SAVED_UNSIGNED(saved, 7, naming->attempt_ns);
    SAVED_BOOL(saved, 8, is_sixup);
    saved_heap_bytes(saved, 9, &naming->request, &request_len, DDNET_BODY_READ_MAX);
    if (!saved->restoring)
        return;
    naming->request_wire = is_sixup ? &ddnet_wire_07 : &ddnet_wire_06;
    naming->request_len = request_len;
    if (!naming->request || !last_wanted(naming)) {
        free(naming->request);
        naming->request = NULL;
        naming->request_len = 0;
        naming->claimed = false;
        naming->attempts_left = 0;
    }
}

void ddnet_naming_resume(struct protocol_context *ctx)
{
    struct ddnet_naming *naming = &ddnet_player_of(ctx)->naming;

    if (naming->claimed &&
        !protocol_put_name_back(ctx, last_wanted(naming), naming->granted, naming->shown))
        ddnet_naming_reclaim(ctx);
}
