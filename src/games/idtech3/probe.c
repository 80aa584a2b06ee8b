#include "games/idtech3/probe.h"

#include "games/idtech3/infostring.h"
#include "games/idtech3/route.h"

#include <inttypes.h>
#include <stdio.h>

/* The cache may put a question off, or begin to yield. */
#define STEP_NS (250 * NS_PER_MS)

static bool answers(enum oob_command command, const uint8_t *data, size_t len, uint32_t token)
{
    struct query_answer answer;
    struct challenge challenge;

    snprintf(challenge.text, sizeof challenge.text, "%08" PRIx32, token);
    return query_answer_parse(data, len, &answer) && answer.command == command &&
           query_answer_fits(&answer, challenge.text);
}

static void write_getinfo(struct writer *w, uint32_t token)
{
    idtech3_write_question(w, QUERY_INFO, token);
}

static bool is_info(const uint8_t *data, size_t len, uint32_t token)
{
    return answers(OOB_INFO_RESPONSE, data, len, token);
}

static void write_getstatus(struct writer *w, uint32_t token)
{
    idtech3_write_question(w, QUERY_STATUS, token);
}

static bool is_status(const uint8_t *data, size_t len, uint32_t token)
{
    return answers(OOB_STATUS_RESPONSE, data, len, token);
}

/* A stock server answers one address once a second. */
const struct probe_format idtech3_probe = { PROBE_TRIES, NS_PER_S, write_getinfo, is_info };
const struct probe_format idtech3_status_probe = { 4, NS_PER_S, write_getstatus, is_status };

enum probe_result idtech3_probe_step(struct protocol_context *ctx, struct probe *probe)
{
    struct idtech3_route *route = idtech3_route_of(ctx);
    const struct cache_entry *info = &route->cache.entries[QUERY_INFO];

    if (!probe->wait_ns) {
        protocol_log(ctx, LOG_DEBUG, "probe", FIELD_ADDR("server", &ctx->route->server));
        if (query_cache_is_fresh(ctx, QUERY_INFO))
            return PROBE_ANSWERED;
        route->unanswered_before_probe = info->unanswered;
    }
    if (query_cache_yields(ctx, QUERY_INFO))
        return PROBE_BUSY;
    if (probe->asked < PROBE_TRIES) {
        query_cache_fetch(ctx, QUERY_INFO);
        /* A question that a browser has caused counts as a try. */
        probe->asked = info->unanswered - route->unanswered_before_probe;
        probe->wait_ns = probe->asked < PROBE_TRIES ? STEP_NS : CACHE_RETRY_NS;
        return PROBE_PENDING;
    }
    if (!query_cache_is_busy(ctx, QUERY_INFO))
        return PROBE_SILENT;
    protocol_log(ctx, LOG_WARN,
                 "the server answers challenges but no probe: a flood may be spending its "
                 "rate limit");
    return PROBE_BUSY;
}
