#include "model/loops.h"

bool hop_leads_to(const struct hop *from, const struct hop *to, ip_locality *is_local)
{
    struct ip ip = from->server.ip;

    if (!from->server.port || !to->listen.port ||
        from->server.port >= to->listen.port + to->port_count ||
        to->listen.port >= from->server.port + from->port_count)
        return false;
    /* The kernel takes an unspecified destination to mean localhost. */
    if (ip_is_any(&ip))
        ip = ip_is_v4(&ip) ? ip_from_v4(INADDR_LOOPBACK) : (struct ip){ .bytes[15] = 1 };
    return ip_equal(&to->listen.ip, &ip) || (ip_covers(&to->listen.ip, &ip) && is_local(&ip));
}

bool hops_loop(const struct hop *hops, size_t count, size_t start, ip_locality *is_local)
{
    size_t at = start;

    for (size_t steps = 0; steps < count && at < count; steps++) {
        size_t next = 0;

        while (next < count && !hop_leads_to(&hops[at], &hops[next], is_local))
            next++;
        if (next == start)
            return true;
        at = next;
    }
    return false;
}
