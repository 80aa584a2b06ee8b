#include "model/route_spec.h"

#include <string.h>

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

bool route_specs_clash(const struct route_spec *a, const struct route_spec *b)
{
    return a->listen.port && b->listen.port && a->listen.port < b->listen.port + b->port_count &&
           b->listen.port < a->listen.port + a->port_count &&
           (ip_covers(&a->listen.ip, &b->listen.ip) || ip_covers(&b->listen.ip, &a->listen.ip));
}

bool route_spec_allows(const struct route_spec *spec, const struct ip *ip)
{
    return !cidr_list_contains(&spec->deny, ip) &&
           (spec->allow.count == 0 || cidr_list_contains(&spec->allow, ip));
}

const struct endpoint *route_spec_server(const struct route_spec *spec, size_t index)
{
    if (index == 0)
        return &spec->server;
    return index <= spec->backups.count ? &spec->backups.items[index - 1] : NULL;
}
