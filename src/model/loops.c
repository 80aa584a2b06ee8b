#include "model/loops.h"

#include "model/route_spec.h"

static bool reaches(const struct addr *server, uint16_t port_count, const struct hop *to,
                    ip_locality *is_local)
{
    struct ip ip = server->ip;

    if (!server->port || !to->listen.port || server->port >= to->listen.port + to->port_count ||
        to->listen.port >= server->port + port_count)
        return false;
    if (to->listen.zone && to->listen.zone != server->zone)
        return false;
    /* The kernel takes an unspecified destination to mean localhost. */
    if (ip_is_any(&ip))
        ip = ip_is_v4(&ip) ? ip_from_v4(INADDR_LOOPBACK) : (struct ip){ .bytes[15] = 1 };
    return ip_equal(&to->listen.ip, &ip) || (ip_covers(&to->listen.ip, &ip) && is_local(&ip));
}

bool hop_leads_to(const struct hop *from, const struct hop *to, ip_locality *is_local)
{
    for (size_t i = 0; i < from->backup_count; i++)
        if (reaches(&from->backups[i], from->port_count, to, is_local))
            return true;
    return reaches(&from->server, from->port_count, to, is_local);
}

bool hops_loop(const struct hop *hops, size_t count, size_t start, ip_locality *is_local)
{
    bool seen[ROUTES_MAX] = { false };
    uint16_t pending[ROUTES_MAX] = { (uint16_t)start };

    for (size_t left = 1; left > 0 && !seen[start];) {
        const struct hop *from = &hops[pending[--left]];

        for (size_t next = 0; next < count; next++) {
            if (!seen[next] && hop_leads_to(from, &hops[next], is_local)) {
                seen[next] = true;
                pending[left++] = (uint16_t)next;
            }
        }
    }
    return seen[start];
}
