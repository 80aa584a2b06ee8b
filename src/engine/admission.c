#include "engine/admission.h"

#include "base/log.h"
#include "engine/call.h"
#include "engine/capacity.h"
#include "engine/lifecycle.h"

static bool make_room(struct shard *shard, enum trust newcomer, bool for_socket)
{
    struct session *victim = capacity_victim(shard, newcomer, for_socket);

    if (victim)
        lifecycle_evict(victim);
    return victim != NULL;
}

static struct session *open_on_socket(struct shard *shard, const struct peer *peer,
                                      enum trust trust, enum drop *why)
{
    struct session *session;

    *why = DROP_NO_SOCKET;
    if (!scarcity_admit(shard) && !make_room(shard, trust, true))
        return NULL;
    session = lifecycle_open(shard, peer, trust, why);
    if (!session && *why == DROP_NO_SOCKET &&
        (scarcity_relieve(shard, trust == TRUST_QUERY) || make_room(shard, trust, true)))
        session = lifecycle_open(shard, peer, trust, why);
    return session;
}

static struct session *try_open(struct shard *shard, const struct peer *peer, enum trust trust,
                                enum drop *why)
{
    struct session *victim;

    *why = DROP_NONE;
    if (shard->view.draining || shard->stop_by_ns)
        *why = DROP_DRAINING;
    else if (trust != TRUST_QUERY && capacity_prefix_is_full(shard, peer))
        *why = DROP_IP_CAP;
    else if (trust == TRUST_UNKNOWN && (victim = capacity_prefix_victim(shard, peer)))
        lifecycle_evict(victim);
    while (*why == DROP_NONE && shard->session_count >= shard->spec->max_sessions)
        if (!make_room(shard, trust, false))
            *why = DROP_SESSION_CAP;
    return *why == DROP_NONE ? open_on_socket(shard, peer, trust, why) : NULL;
}

static void warn_of_refusal(struct shard *shard, const struct peer *peer, enum drop why)
{
    static const char *const causes[DROP_REASONS] = {
        [DROP_SESSION_CAP] = "the session cap is reached",
        [DROP_IP_CAP] = "its address has too many sessions",
        [DROP_NO_SOCKET] = "no descriptors or source ports are left",
        [DROP_NO_MEMORY] = "out of memory",
        [DROP_UNREACHABLE] = "there is no route to the server",
    };

    if (causes[why] && shard_may_warn(shard))
        log_warn("session refused", FIELD_ADDR("client", &peer->addr),
                 FIELD_TEXT("reason", drop_name(why)), FIELD_TEXT("cause", causes[why]),
                 FIELD_COUNT("sessions", shard->session_count),
                 FIELD_COUNT("refused_so_far", shard->traffic[UP].dropped[why]),
                 FIELD_TEXT("route", shard->spec->name));
}

static bool can_be_told(enum drop why)
{
    return why == DROP_BANNED || why == DROP_SESSION_CAP || why == DROP_IP_CAP ||
           why == DROP_DRAINING;
}

struct session *admission_admit(struct shard *shard, const struct peer *peer, const uint8_t *data,
                                size_t len)
{
    const struct protocol *protocol = shard->protocol;
    struct call call = call_for_shard(shard, peer);
    enum trust trust = TRUST_UNKNOWN;
    struct session *session = NULL;
    struct refusal refusal = { DROP_NONE };
    struct sanction ban;

    if (!access_allows(&shard->spec->access, &peer->addr.ip)) {
        refusal.reason = DROP_NOT_ALLOWED;
        if (protocol->refuse && shard->spec->access.deny_reason[0])
            protocol->refuse(&call.ctx, data, len, &refusal);
    } else if (sanctions_find(shard->engine->settings.sanctions, SANCTION_BAN, &peer->addr.ip,
                              shard->spec->name, shard->worker->unix_ms, &ban)) {
        refusal.ban = &ban;
    }
    if (refusal.reason == DROP_NONE && protocol->admit)
        refusal.reason = protocol->admit(&call.ctx, data, len, refusal.ban, &trust);

    if (refusal.reason == DROP_NONE) {
        if (refusal.ban)
            refusal.reason = DROP_BANNED;
        else
            session = try_open(shard, peer, trust, &refusal.reason);
        if (protocol->refuse && can_be_told(refusal.reason))
            protocol->refuse(&call.ctx, data, len, &refusal);
    }
    if (!session) {
        observe_rejected(shard, UP, peer, data, len, refusal.reason);
        warn_of_refusal(shard, peer, refusal.reason);
    }
    call_finish(&call);
    return session;
}

void admission_check_access(struct session *session)
{
    const struct access_policy *access = &session->shard->spec->access;
    const char *reason =
        access->deny_reason[0] ? access->deny_reason : "Your address is not allowed here";

    if (!access_allows(access, &session->view.peer.addr.ip))
        call_order(session, &(struct order){ .kind = ORDER_KICK, .reason = reason });
}

void admission_check_ban(struct session *session)
{
    const struct shard *shard = session->shard;
    struct sanction ban;

    if (sanctions_find_for(shard->engine->settings.sanctions, SANCTION_BAN,
                           &session->view.peer.addr.ip, shard->spec->name, call_level(session),
                           shard->worker->unix_ms, &ban))
        call_order(session,
                   &(struct order){ .kind = ORDER_BAN, .reason = ban.reason, .ban = &ban });
}
