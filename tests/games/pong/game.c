/*
 * A game for the tests, and the smallest example of one. A browser sends "pong?" and a byte, and
 * the server answers "pong!", that byte and its status. Players' datagrams begin with "pong ".
 * One that ends in a newline is chat, and turns the shouting of the first bytes on or off.
 */
#include "games/game.h"
#include "classifier.h"
#include "games/common/query_cache.h"
#include "games/protocol.h"
#include "options/types.h"

#include <ctype.h>
#include <string.h>

struct pong_settings {
    uint32_t max_len;
    bool query_cache;
};

extern const struct game pong_game;

static char shouting; /* What a session's state points to while it does. */

static const struct pong_settings *settings_of(const struct protocol_context *ctx)
{
    return game_settings(&pong_game, ctx->route->spec);
}

static bool claims(const uint8_t *data, size_t len)
{
    struct reader r = reader_of(data, len);

    return reader_match(&r, "pong", 4);
}

static bool classify(struct protocol_context *ctx, struct reader data, struct query *query)
{
    query->token_len = 1;
    return settings_of(ctx)->query_cache && reader_match(&data, "pong?", 5) &&
           reader_u8(&data, query->token);
}

static void write_question(struct protocol_context *ctx, struct writer *w, unsigned kind,
                           uint32_t stamp)
{
    writer_text(w, "pong?-");
}

static bool learn(struct reader data, struct query_part *part, struct writer *kept)
{
    const uint8_t *status;
    uint8_t token;
    size_t len;

    if (!reader_match(&data, "pong!", 5) || !reader_u8(&data, &token))
        return false;
    len = reader_rest(&data, &status);
    writer_bytes(kept, status, len);
    return true;
}

static void write_answer(struct writer *w, const struct query *query, struct reader kept)
{
    writer_text(w, "pong!");
    writer_u8(w, query->token[0]);
    writer_bytes(w, kept.data, kept.len);
}

static bool route_open(struct protocol_context *ctx)
{
    static const struct query_format format = { 6, classify, write_question, learn, write_answer };

    return query_cache_open(ctx, &format, sizeof(struct query_cache));
}

static enum drop datagram(struct protocol_context *ctx, enum direction direction,
                          const uint8_t *data, size_t len)
{
    uint8_t loud[UINT16_MAX];

    if (direction == DOWN || len == 0)
        return DROP_NONE;
    if (len > settings_of(ctx)->max_len)
        return DROP_FILTERED;
    if (data[len - 1] == '\n') {
        ctx->session->state = ctx->session->state ? NULL : &shouting;
        protocol_resume_state_changed(ctx);
    } else if (ctx->session->state) {
        memcpy(loud, data, len);
        for (size_t i = 0; i < MIN(len, FAST_REWRITE_BYTES); i++)
            loud[i] = (uint8_t)toupper(loud[i]);
        protocol_replace(ctx, loud, len, true);
    }
    return DROP_NONE;
}

static void fast_path(struct protocol_context *ctx, struct fast_path paths[DIRECTIONS])
{
    paths[UP].classifier = PONG_CLASSIFIER;
    paths[UP].words[PONG_MAX_LEN] = settings_of(ctx)->max_len;
    paths[UP].words[PONG_SHOUTS] = ctx->session->state != NULL;
    /* This shows that one direction can stay in user space by itself. */
    paths[DOWN].classifier = ctx->session->state ? FAST_NONE : FAST_ALL;
}

static void fill_fast_table(void *table)
{
    for (int byte = 0; byte <= UINT8_MAX; byte++)
        ((uint8_t *)table)[byte] = (uint8_t)toupper(byte);
}

static void describe(const struct protocol_session *session, struct session_info *info)
{
    info->protocol = pong_game.name;
}

static void keep(struct protocol_context *ctx, struct saved *saved)
{
    ctx->session->state = saved_bool(saved, 1, ctx->session->state) ? &shouting : NULL;
}

static const struct protocol protocol = {
    .route_open = route_open,
    .route_changed = query_cache_follow_server,
    .route_close = query_cache_close,
    .route_wake = query_cache_wake,
    .route_keep = query_cache_keep,
    .answer = query_cache_answer,
    .admit = query_cache_admit,
    .datagram = datagram,
    .fast_path = fast_path,
    .describe = describe,
    .keep = keep,
    .keep_for_crash = keep,
};

/* clang-format off */
static const struct option_row rows[] = {
    { "max_pong_len", 0, "N", GROUP_GAME, IN_RELAY, SCOPE_ROUTE, GAME_SETTING(pong, max_len),
      &type_cap, "Drop a player's datagram that is longer", "64" },
    { "no_query_cache", 0, NULL, GROUP_GAME, IN_RELAY, SCOPE_ROUTE, GAME_SETTING(pong, query_cache),
      &type_negated, "Forward queries instead of answering them", "false" },
};
/* clang-format on */

const struct game pong_game = {
    .name = "pong",
    .title = "Pong",
    .protocol = &protocol,
    .fill_fast_table = fill_fast_table,
    .classifier = PONG_CLASSIFIER,
    .claims = claims,
    .options = { rows, ARRAY_LEN(rows) },
    .settings_size = sizeof(struct pong_settings),
    .defaults = (const struct option_default[]){ { "timeout", "7" }, { NULL } },
};
