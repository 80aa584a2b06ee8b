#include "transports/server/ports.h"

#include "base/random.h"
#include "base/saved.h"
#include "io/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { PORT_COUNT = 65536, OWNER_BUCKETS = 16384, SETTING_MAX_BYTES = 65536 };

/* Port 0 is never given out, so its entry heads the circular list, and 0 ends a chain. */
struct entry {
    uint64_t owner;
    uint16_t older;
    uint16_t newer;
    uint16_t same_bucket;
    bool is_free;
    bool was_used;
};

struct ports {
    pthread_mutex_t lock;
    atomic_size_t free_count; /* Read without the lock. */
    uint16_t buckets[OWNER_BUCKETS];
    struct entry entries[PORT_COUNT];
};

static void link_free_port(struct ports *ports, uint16_t port, uint64_t owner)
{
    struct entry *head = &ports->entries[0];
    uint16_t *bucket = &ports->buckets[owner % OWNER_BUCKETS];

    ports->entries[port] = (struct entry){ owner, head->older, 0, *bucket, true };
    ports->entries[head->older].newer = port;
    head->older = port;
    if (owner)
        *bucket = port;
    ports->free_count++;
}

static void unlink_free_port(struct ports *ports, uint16_t port)
{
    struct entry *entry = &ports->entries[port];

    entry->is_free = false;
    ports->entries[entry->older].newer = entry->newer;
    ports->entries[entry->newer].older = entry->older;
    if (entry->owner) {
        uint16_t *link = &ports->buckets[entry->owner % OWNER_BUCKETS];

        while (*link != port)
            link = &ports->entries[*link].same_bucket;
        *link = entry->same_bucket;
    }
    ports->free_count--;
}

static void mark_reserved(bool *marks, const char *list)
{
    for (char *end;; list = end + 1) {
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

        for (unsigned long port = first; port <= last && port < PORT_COUNT; port++)
            marks[port] = true;
        if (*end != ',')
            return;
    }
}

struct ports *ports_new(uint16_t first, uint16_t last, const char *reserved)
{
    struct ports *ports = calloc(1, sizeof *ports);
    struct {
        bool reserved[PORT_COUNT];
        uint16_t order[PORT_COUNT];
    } *scratch = calloc(1, sizeof *scratch);
    uint64_t state = random_u64();
    size_t count = 0;

    if (!ports || !scratch) {
        free(scratch);
        free(ports);
        return NULL;
    }
    pthread_mutex_init(&ports->lock, NULL);
    mark_reserved(scratch->reserved, reserved);
    /* Shuffled, so that a restart does not hand the last run's ports to other players. */
    for (unsigned port = MAX(first, 1); port <= last; port++) {
        size_t place = random_next(&state) % (count + 1);

        if (scratch->reserved[port])
            continue;
        scratch->order[count++] = scratch->order[place];
        scratch->order[place] = (uint16_t)port;
    }
    for (size_t i = 0; i < count; i++)
        link_free_port(ports, scratch->order[i], 0);
    free(scratch);
    return ports;
}

struct ports *ports_new_ephemeral(void)
{
    char *range = proc_read(SETTING_MAX_BYTES, NULL, "/proc/sys/net/ipv4/ip_local_port_range");
    char *reserved =
        proc_read(SETTING_MAX_BYTES, NULL, "/proc/sys/net/ipv4/ip_local_reserved_ports");
    char *rest;
    /* Without /proc, Linux's default. */
    unsigned long first = strtoul(range ? range : "32768 60999", &rest, 10);
    unsigned long last = strtoul(rest, NULL, 10);
    struct ports *ports = ports_new((uint16_t)first, (uint16_t)last, reserved ? reserved : "");

    free(range);
    free(reserved);
    return ports;
}

void ports_free(struct ports *ports)
{
    if (ports)
        pthread_mutex_destroy(&ports->lock);
    free(ports);
}

uint16_t ports_take(struct ports *ports, uint64_t owner)
{
    uint16_t port;

    pthread_mutex_lock(&ports->lock);
    port = owner ? ports->buckets[owner % OWNER_BUCKETS] : 0;
    while (port && ports->entries[port].owner != owner)
        port = ports->entries[port].same_bucket;
    if (!port)
        port = ports->entries[0].newer;
    if (port)
        unlink_free_port(ports, port);
    pthread_mutex_unlock(&ports->lock);
    return port;
}

bool ports_claim(struct ports *ports, uint16_t port)
{
    bool is_free;

    pthread_mutex_lock(&ports->lock);
    is_free = ports->entries[port].is_free;
    if (is_free)
        unlink_free_port(ports, port);
    pthread_mutex_unlock(&ports->lock);
    return is_free;
}

void ports_return(struct ports *ports, uint16_t port, uint64_t owner)
{
    pthread_mutex_lock(&ports->lock);
    link_free_port(ports, port, owner);
    ports->entries[port].was_used = true;
    pthread_mutex_unlock(&ports->lock);
}

size_t ports_free_count(struct ports *ports)
{
    return ports->free_count;
}

static uint16_t next_used(const struct ports *ports, uint16_t port)
{
    do
        port = ports->entries[port].newer;
    while (port && !ports->entries[port].was_used);
    return port;
}

void ports_keep(struct ports *ports, uint32_t number, struct saved *saved)
{
    for (uint16_t port = 0;; saved_leave(saved)) {
        uint64_t owner;

        port = saved->restoring ? 0 : next_used(ports, port);
        if (!saved_enter(saved, number, port != 0))
            return;
        SAVED_UNSIGNED(saved, 1, port);
        owner = saved_unsigned(saved, 2, ports->entries[port].owner, UINT64_MAX);
        if (saved->restoring && ports_claim(ports, port))
            ports_return(ports, port, owner);
    }
}
