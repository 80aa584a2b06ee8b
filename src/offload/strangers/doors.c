#include "offload/strangers/doors.h"

#include "base/file.h"
#include "base/log.h"
#include "io/netlink.h"

#include <errno.h>
#include <string.h>

/* Reading netfilter's whole table can take tens of milliseconds. */
#define REVIEW_INTERVAL_NS (5 * NS_PER_S)

void doors_init(struct doors *doors, struct forwarder *forwarder, int routing)
{
    doors->forwarder = forwarder;
    doors->routing = routing;
    doors->nat = netlink_nat_open();
}

void doors_fini(struct doors *doors)
{
    fd_close(&doors->nat);
}

static void tell_of_nat(struct doors *doors, const struct addr *local)
{
    if (!doors->told_of_nat)
        log_info("not screened: netfilter translates some of this address's traffic",
                 FIELD_ADDR("local", local));
    doors->told_of_nat = true;
}

static void tell_of_failure(struct doors *doors, const struct addr *local, const char *error)
{
    if (!doors->told_of_failure)
        log_warn("not screened: some strangers stay in user space", FIELD_ADDR("local", local),
                 FIELD_TEXT("error", error));
    doors->told_of_failure = true;
}

static void set_open(struct doors *doors, struct door *door, bool open)
{
    struct screen_maps *maps = forwarder_screen_maps(doors->forwarder);
    struct flow_key key = { .ends.to_port = htons(door->local.port), .interface = door->interface };

    if (open == door->is_open)
        return;
    memcpy(key.ends.to, &door->local.ip, sizeof key.ends.to);
    door->is_open = open && screen_maps_put_door(maps, &key, door->screen);
    if (!open)
        screen_maps_remove_door(maps, &key);
    else if (!door->is_open)
        tell_of_failure(doors, &door->local, strerror(errno));
}

static bool is_ours(const struct doors *doors, const struct ip *ip)
{
    struct netlink_route way;

    return netlink_route_find(doors->routing, NULL, ip, &way) && way.kind == ROUTE_LOCAL;
}

/* The one that an answer would leave by, or 0. */
static unsigned interface_toward(const struct doors *doors, const struct peer *stranger)
{
    struct netlink_route way;

    if (!netlink_route_find(doors->routing, &stranger->local.ip, &stranger->addr.ip, &way))
        return 0;
    return way.kind == ROUTE_LOCAL ? LOOPBACK_INTERFACE : way.kind == ROUTE_PLAIN ? way.interface : 0;
}

void doors_learn(struct doors *doors, const struct peer *stranger, uint32_t screen)
{
    struct door door = { stranger->local, interface_toward(doors, stranger), screen };

    if (stranger->interface || !door.interface)
        return;
    for (const struct door *each = doors->items; each < doors->items + doors->count; each++)
        if (each->interface == door.interface && addr_equal(&each->local, &door.local))
            return;
    if (netlink_nat_translates(&doors->nat, &stranger->local, &stranger->addr)) {
        tell_of_nat(doors, &door.local);
    } else if (doors->count == DOORS_MAX) {
        tell_of_failure(doors, &door.local, "too many addresses and ports are flooded");
    } else if (is_ours(doors, &door.local.ip) &&
               forwarder_serve(doors->forwarder, door.interface)) {
        doors->items[doors->count++] = door;
        doors->review_ns = 0;
    }
}

static void remove_door(struct doors *doors, size_t index)
{
    set_open(doors, &doors->items[index], false);
    doors->items[index] = doors->items[--doors->count];
}

void doors_forget(struct doors *doors, uint32_t screen)
{
    for (size_t i = doors->count; i-- > 0;)
        if (doors->items[i].screen == screen)
            remove_door(doors, i);
}

bool doors_any_open(const struct doors *doors, uint32_t screen)
{
    for (size_t i = 0; i < doors->count; i++)
        if (doors->items[i].screen == screen && doors->items[i].is_open)
            return true;
    return false;
}

static void note_diversion(void *arg, const struct addr *addr)
{
    struct doors *doors = arg;

    for (struct door *door = doors->items; door < doors->items + doors->count; door++)
        door->is_diverted |= door->local.port == addr->port && ip_equal(&door->local.ip, &addr->ip);
}

void doors_review(struct doors *doors, bool routing_changed, uint64_t now_ns)
{
    bool knows_nat;

    for (size_t i = doors->count; routing_changed && i-- > 0;)
        if (!is_ours(doors, &doors->items[i].local.ip) ||
            !forwarder_serve(doors->forwarder, doors->items[i].interface))
            remove_door(doors, i);
    if (doors->count == 0 || now_ns < doors->review_ns)
        return;
    doors->review_ns = now_ns + REVIEW_INTERVAL_NS;
    /* A diverted door stays so until the flood ends: its rule will outlast the flow that showed it.
     */
    knows_nat = doors->nat < 0 || netlink_nat_diversions(note_diversion, doors);
    for (struct door *door = doors->items; door < doors->items + doors->count; door++) {
        if (door->is_diverted)
            tell_of_nat(doors, &door->local);
        else if (!knows_nat)
            tell_of_failure(doors, &door->local, "cannot read netfilter's table of flows");
        set_open(doors, door, knows_nat && !door->is_diverted);
    }
}
