#include "offload/eligibility.h"

#include "engine/call.h"
#include "engine/links.h"

static const char *route_obstacle(struct shard *shard)
{
    const struct route_spec *spec = shard->spec;
    struct call call = call_for_shard(shard, NULL);

    if (spec->transport != TRANSPORT_SERVER)
        return "its datagrams name their own destination";
    if (spec->proxy_protocol)
        return "proxy_protocol adds a header to datagrams";
    if (spec->proxy_protocol_from.count)
        return "proxy_protocol_from looks for a header on each datagram";
    if (spec->max_packet_rate)
        return "max_packet_rate counts each datagram";
    if (shard->engine->settings.log_payload)
        return "--log-payload shows each datagram";
    return shard->protocol_open ? protocol_obstacle(shard->protocol, &call.ctx) : NULL;
}

bool offload_is_tapped(const struct shard *shard, uint64_t session_id)
{
    for (size_t i = 0; i < shard->worker->tap_count; i++)
        if (tap_covers(shard->worker->taps[i], shard->route_id, session_id))
            return true;
    return false;
}

static bool always_mixes_families(const struct shard *shard)
{
    const struct ip *listen = &shard->view.listen.ip;

    if (!ip_is_v4(listen) && ip_is_any(listen))
        return false;
    for (size_t i = 0; i < shard->backend_count; i++) {
        const struct addr *server = &shard->backends[i]->addr;

        if (!server->port || ip_is_v4(&server->ip) == ip_is_v4(listen))
            return false;
    }
    return shard->backend_count > 0;
}

const char *offload_obstacle(struct shard *shard)
{
    const char *obstacle = route_obstacle(shard);

    if (obstacle)
        return obstacle;
    if (shard->netem[UP] || shard->netem[DOWN])
        return "it has an emulated link";
    if (offload_is_tapped(shard, 0))
        return "a recording, a report or --inspect watches each datagram";
    return always_mixes_families(shard) ? "its clients and its server are of different IP versions"
                                        : NULL;
}

bool offload_allows(const struct session *session)
{
    const struct peer *peer = &session->view.peer;
    bool has_link = links_of(session, UP) || links_of(session, DOWN) || links_name(session);

    return session->state == SESSION_LIVE && session->counts[DOWN].forwarded > 0 && !has_link &&
           !peer->interface && !session->server.zone &&
           ip_is_v4(&peer->addr.ip) == ip_is_v4(&session->server.ip) &&
           !ip_is_any(&session->server.ip) && !route_obstacle(session->shard) &&
           !offload_is_tapped(session->shard, session->view.id);
}
