#include "io/neighbours.h"

#include "io/netlink.h"

#include <stdlib.h>
#include <string.h>

#define FRESH_NS (100 * NS_PER_MS)

/* A healthy host is unresolved too for a moment, and must not lose its handshake over that. */
enum { FIRST_ALLOWANCE = 2 };

static const struct rate read_rate = { 16, FRESH_NS / 2 };

static int compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct ip));
}

static struct absent_neighbour *find(struct neighbours *neighbours, const struct ip *ip)
{
    return bsearch(ip, neighbours->absent, neighbours->count, sizeof *neighbours->absent, compare);
}

struct reading {
    struct neighbours *before;
    size_t count;
    struct absent_neighbour absent[NEIGHBOURS_MAX];
};

static void add(void *arg, const struct ip *ip, bool given_up)
{
    struct reading *reading = arg;
    const struct absent_neighbour *known = find(reading->before, ip);
    unsigned allowance = known ? known->allowance : FIRST_ALLOWANCE;

    if (reading->count < NEIGHBOURS_MAX)
        reading->absent[reading->count++] =
            (struct absent_neighbour){ *ip, given_up ? 1 : allowance };
}

void neighbours_read(struct neighbours *neighbours, uint64_t now_ns)
{
    struct reading reading = { .before = neighbours };

    if (!bucket_take(&neighbours->reads, read_rate, 1, now_ns))
        return;
    netlink_unresolved_neighbours(add, &reading);
    qsort(reading.absent, reading.count, sizeof *reading.absent, compare);
    memcpy(neighbours->absent, reading.absent, reading.count * sizeof *reading.absent);
    neighbours->count = reading.count;
    neighbours->read_ns = now_ns;
}

bool neighbours_allow(struct neighbours *neighbours, const struct ip *ip, uint64_t now_ns)
{
    struct absent_neighbour *absent;

    if (neighbours->count == 0)
        return true;
    if (now_ns - neighbours->read_ns >= FRESH_NS)
        neighbours_read(neighbours, now_ns);
    absent = find(neighbours, ip);
    if (!absent)
        return true;
    if (absent->allowance == 0)
        return false;
    absent->allowance--;
    return true;
}
