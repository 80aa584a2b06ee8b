#include "model/route_spec.h"

#include "model/command.h"

#include <stdlib.h>
#include <string.h>

const char *const protocol_names[PROTOCOLS] = {
    [PROTOCOL_AUTO] = "auto",
    [PROTOCOL_RAW] = "raw",
    [PROTOCOL_DDNET] = "ddnet",
    [PROTOCOL_IDTECH3] = "idtech3",
};

const char *const idtech3_game_names[GAMES] = {
    [GAME_ET] = "et",     [GAME_QUAKE3] = "quake3",           [GAME_OPENARENA] = "openarena",
    [GAME_RTCW] = "rtcw", [GAME_URBANTERROR] = "urbanterror",
};

enum {
    MODERATOR_RIGHTS =
        RIGHT_STATUS | RIGHT_ADDRESSES | RIGHT_KICK | RIGHT_MOVE | RIGHT_MUTE | RIGHT_BANS,
};

static const struct rcon_roles stock_roles = {
    .items = { [RCON_HELPER] = { "helper", RIGHT_STATUS },
               [RCON_MODERATOR] = { "moderator", MODERATOR_RIGHTS },
               [RCON_ADMIN] = { "admin", MODERATOR_RIGHTS | RIGHT_BAN } },
    .count = RCON_STOCK_ROLES,
};

struct route_spec *route_spec_new(enum protocol_id protocol)
{
    bool idtech3 = protocol == PROTOCOL_IDTECH3;
    struct route_spec *spec = malloc(sizeof *spec);

    if (!spec)
        return NULL;
    *spec = (struct route_spec){
        .refs = 1,
        .name = "main",
        .protocol = protocol,
        .listen = { ip_from_v4(INADDR_ANY), idtech3 ? 27960 : 8303 },
        .port_count = 1,
        .timeout_ns = (idtech3 ? 120 : 60) * NS_PER_S,
        .max_sessions = idtech3 ? 2048 : 4096,
        .record_max_bytes = UINT64_C(1) << 30,
        .ddnet = { .rcon_scope = RCON_SCOPE_ALL, .rcon_roles = stock_roles, .unique_names = true },
        .idtech3 = { .default_masters = true,
                     .heartbeat_ns = 300 * NS_PER_S,
                     .punkbuster = true,
                     .query_cache = true },
    };
    return spec;
}

/* Clears *ok on failure, so that a run of copies needs one check. */
static void *duplicate(const void *bytes, size_t len, bool *ok)
{
    void *copy = len ? malloc(len) : NULL;

    if (copy)
        memcpy(copy, bytes, len);
    else if (len)
        *ok = false;
    return copy;
}

static void own_ranges(struct cidr_list *list, bool *ok)
{
    list->items = duplicate(list->items, list->count * sizeof *list->items, ok);
}

struct route_spec *route_spec_copy(const struct route_spec *spec)
{
    /* Not the count of references, which other threads may be changing. */
    size_t start = offsetof(struct route_spec, name);
    struct route_spec *copy = malloc(sizeof *copy);
    bool ok = true;

    if (!copy)
        return NULL;
    atomic_init(&copy->refs, 1);
    memcpy((char *)copy + start, (const char *)spec + start, sizeof *copy - start);
    link_spec_ref(copy->netem[UP]);
    link_spec_ref(copy->netem[DOWN]);
    scenario_ref(copy->scenario);
    rule_set_ref(copy->ddnet.rules);
    own_ranges(&copy->allow, &ok);
    own_ranges(&copy->deny, &ok);
    own_ranges(&copy->allow_from, &ok);
    own_ranges(&copy->allow_to, &ok);
    own_ranges(&copy->idtech3.rcon_from, &ok);
    copy->ddnet.portals =
        duplicate(spec->ddnet.portals, spec->ddnet.portal_count * sizeof(struct portal), &ok);
    if (spec->record_path)
        copy->record_path = duplicate(spec->record_path, strlen(spec->record_path) + 1, &ok);
    if (ok)
        return copy;
    route_spec_unref(copy);
    return NULL;
}

struct route_spec *route_spec_ref(struct route_spec *spec)
{
    if (spec)
        spec->refs++;
    return spec;
}

void route_spec_unref(struct route_spec *spec)
{
    if (!spec || --spec->refs > 0)
        return;
    link_spec_unref(spec->netem[UP]);
    link_spec_unref(spec->netem[DOWN]);
    scenario_unref(spec->scenario);
    rule_set_unref(spec->ddnet.rules);
    free(spec->allow.items);
    free(spec->deny.items);
    free(spec->allow_from.items);
    free(spec->allow_to.items);
    free(spec->idtech3.rcon_from.items);
    free(spec->ddnet.portals);
    free(spec->record_path);
    free(spec);
}

size_t rcon_roles_find(const struct rcon_roles *roles, const char *name)
{
    size_t i = 0;

    while (i < roles->count && strcasecmp(roles->items[i].name, name) != 0)
        i++;
    return i;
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
