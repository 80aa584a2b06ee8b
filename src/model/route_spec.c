#include "model/route_spec.h"

#include <string.h>
#include <strings.h>

struct route_spec *route_spec_ref(struct route_spec *spec)
{
    if (spec)
        spec->refs++;
    return spec;
}

void route_spec_unref(struct route_spec *spec)
{
    if (spec && --spec->refs == 0)
        spec->free(spec);
}

bool route_spec_is_main(const struct route_spec *spec)
{
    return strcmp(spec->name, "main") == 0;
}

bool listeners_clash(const struct addr *a, uint16_t a_count, const struct addr *b, uint16_t b_count)
{
    return a->port && b->port && a->port < b->port + b_count && b->port < a->port + a_count &&
           (ip_covers(&a->ip, &b->ip) || ip_covers(&b->ip, &a->ip)) &&
           (!a->zone || !b->zone || a->zone == b->zone);
}

bool route_specs_clash(const struct route_spec *a, const struct route_spec *b)
{
    const struct endpoint *one = &a->listen;
    const struct endpoint *other = &b->listen;

    return strcasecmp(one->host, other->host) == 0 &&
           (!one->zone[0] || !other->zone[0] || strcmp(one->zone, other->zone) == 0) &&
           listeners_clash(&one->addr, a->port_count, &other->addr, b->port_count);
}

const struct endpoint *route_spec_server(const struct route_spec *spec, size_t index)
{
    if (index == 0)
        return &spec->server;
    return index <= spec->backups.count ? &spec->backups.items[index - 1] : NULL;
}
