#include "games/idtech3/cache.h"

#include "games/idtech3/infostring.h"
#include "games/idtech3/route.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A joining client repeats its step every 3 s, so a server that is up answers one in this time. */
#define JOIN_ANSWER_NS (5 * NS_PER_S)

/* On ET: Legacy with sv_protect 1: getchallenge, getinfo and connect. */
enum { JOIN_TOKENS = 3 };
enum { STAMP_DIGITS = 8 };

static const char challenge_pair[] = "\\challenge\\";

/* What ioquake3 and a protected ET: Legacy answer from one address. */
static const struct rate server_rate = { 10, NS_PER_S };

static struct idtech3_load *load_of(const struct protocol_context *ctx)
{
    return &idtech3_route_of(ctx)->load;
}

void idtech3_note_join_step(const struct protocol_context *ctx)
{
    if (!ctx->route->pooled)
        bucket_take(&load_of(ctx)->allowance, server_rate, 1, ctx->now_ns);
}

void idtech3_note_join_answer(const struct protocol_context *ctx, enum oob_command command)
{
    load_of(ctx)->admits_until_ns = ctx->now_ns + JOIN_ANSWER_NS;
    if (command == OOB_CHALLENGE_RESPONSE)
        load_of(ctx)->busy_until_ns = ctx->now_ns + CACHE_FRESH_NS;
}

static bool is_busy(const struct protocol_context *ctx)
{
    return ctx->now_ns < load_of(ctx)->busy_until_ns;
}

/* Whether a question would leave too little for a join. */
static bool yields(const struct protocol_context *ctx)
{
    struct bucket trial = load_of(ctx)->allowance;

    return ctx->now_ns < load_of(ctx)->admits_until_ns &&
           !bucket_take(&trial, server_rate, 1 + JOIN_TOKENS, ctx->now_ns);
}

static bool classify(struct protocol_context *ctx, struct reader data, struct query *query)
{
    struct reader arguments;
    enum oob_command command = oob_command(data.data, data.len, &arguments);
    struct challenge challenge;

    (void)ctx;
    query->kind = command == OOB_GETINFO ? QUERY_INFO : QUERY_STATUS;
    if (!oob_is_query(command) || !oob_challenge(arguments, &challenge))
        return false;
    static_assert(sizeof query->token >= CHALLENGE_MAX, "a challenge is a token");
    query->token_len = strlen(challenge.text);
    memcpy(query->token, challenge.text, query->token_len);
    return true;
}

void idtech3_write_question(struct writer *w, unsigned kind, uint32_t stamp)
{
    writer_printf(w, OOB_MARKER "%s %0*" PRIx32,
                  oob_name(kind == QUERY_INFO ? OOB_GETINFO : OOB_GETSTATUS), STAMP_DIGITS, stamp);
}

static void write_question(struct protocol_context *ctx, struct writer *w, unsigned kind,
                           uint32_t stamp)
{
    bucket_take(&load_of(ctx)->allowance, server_rate, 1, ctx->now_ns);
    idtech3_write_question(w, kind, stamp);
}

static void write_rest(struct writer *w, struct reader r)
{
    const uint8_t *bytes;
    size_t len = reader_rest(&r, &bytes);

    writer_bytes(w, bytes, len);
}

/* Keeps the answer after its first line, less any challenge. */
static bool learn(struct reader data, struct query_part *part, struct writer *kept)
{
    char digits[STAMP_DIGITS + 1] = "";
    struct query_answer answer;
    struct reader key;
    struct reader value;
    const uint8_t *echo;

    if (data.len > OOB_MAX || !query_answer_parse(data.data, data.len, &answer))
        return false;
    part->kind = answer.command == OOB_INFO_RESPONSE ? QUERY_INFO : QUERY_STATUS;
    part->has_stamp = info_find(answer.info, "challenge", &value);
    if (part->has_stamp) {
        if (reader_rest(&value, &echo) != STAMP_DIGITS)
            return false;
        memcpy(digits, echo, STAMP_DIGITS);
        part->stamp = (uint32_t)strtoul(digits, NULL, 16);
    }
    while (info_next(&answer.info, &key, &value)) {
        if (info_key_is(key, "challenge"))
            continue;
        writer_u8(kept, '\\');
        write_rest(kept, key);
        writer_u8(kept, '\\');
        write_rest(kept, value);
    }
    write_rest(kept, answer.players);
    return true;
}

static void write_answer(struct writer *w, const struct query *query, struct reader kept)
{
    struct reader ahead = kept;
    struct reader info;

    if (!reader_until(&ahead, '\n', &info))
        info = kept;
    writer_printf(w, OOB_MARKER "%s\n",
                  oob_name(query->kind == QUERY_INFO ? OOB_INFO_RESPONSE : OOB_STATUS_RESPONSE));
    /* Clients overflow on a longer infostring, so the server too would leave the echo out. */
    if (query->token_len &&
        reader_left(&info) + strlen(challenge_pair) + query->token_len <= INFOSTRING_MAX) {
        writer_text(w, challenge_pair);
        writer_bytes(w, query->token, query->token_len);
    }
    write_rest(w, kept);
}

const struct query_format idtech3_query_format = {
    .header_max = 32 + CHALLENGE_MAX,
    .classify = classify,
    .write_question = write_question,
    .learn = learn,
    .write_answer = write_answer,
    .is_busy = is_busy,
    .yields = yields,
};

bool queries_rescue(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct heartbeat *heartbeat = &idtech3_route_of(ctx)->heartbeat;
    struct contact *master = heartbeat_find_master(heartbeat, ctx);
    struct query query = { 0 };

    if (!master || !classify(ctx, reader_of(data, len), &query) || query.kind != QUERY_INFO ||
        !heartbeat_take_reserve(master, ctx->now_ns))
        return false;
    heartbeat_heard_master(heartbeat, ctx, master);
    return query_cache_send(ctx, ctx->peer, &query);
}

enum drop queries_take(struct protocol_context *ctx, const uint8_t *data, size_t len, bool forward)
{
    struct idtech3_route *route = idtech3_route_of(ctx);
    struct reply_limit *limit = &route->cache.limit;
    struct contact *master = heartbeat_find_master(&route->heartbeat, ctx);
    struct query query = { 0 };
    bool well_formed = classify(ctx, reader_of(data, len), &query);
    struct reply_rule rule = query_cache_rule(query.kind);
    enum drop fate;

    if (master)
        heartbeat_heard_master(&route->heartbeat, ctx, master);
    if (master ? !bucket_take(&master->queries, rule.per_source, 1, ctx->now_ns)
               : !reply_limit_take_source(limit, &rule, &ctx->peer->addr.ip, ctx->now_ns))
        fate = DROP_QUERY_LIMIT;
    else if (forward)
        return DROP_NONE;
    else if (!well_formed)
        return DROP_MALFORMED;
    else if (master || reply_limit_take_total(
                           limit, &rule, query_cache_answer_size(ctx, query.kind), ctx->now_ns))
        fate = query_cache_hold(ctx, &query);
    else
        fate = DROP_REPLY_LIMIT;
    if ((fate == DROP_QUERY_LIMIT || fate == DROP_REPLY_LIMIT) && queries_rescue(ctx, data, len))
        return DROP_ANSWERED;
    return fate;
}

bool queries_pass_answer(struct protocol_context *ctx, enum oob_command command, size_t len)
{
    struct idtech3_route *route = idtech3_route_of(ctx);
    struct reply_rule rule =
        query_cache_rule(command == OOB_INFO_RESPONSE ? QUERY_INFO : QUERY_STATUS);

    return heartbeat_find_master(&route->heartbeat, ctx) ||
           reply_limit_take_total(&route->cache.limit, &rule, len, ctx->now_ns);
}
