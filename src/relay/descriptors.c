#include "relay/descriptors.h"

#include "base/file.h"
#include "base/log.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>

enum {
    /* For the workers, the log, state files and the HTTP APIs. */
    OVERHEAD = 512,
    RESERVE_MAX = 64,
    TABLE_AHEAD_MAX = 65536,
};

static uint64_t needs_of(const struct route_spec *spec)
{
    uint64_t listening = (uint64_t)spec->port_count * (spec->transport == TRANSPORT_SERVER ? 2 : 1);
    uint64_t dialled =
        1u + spec->backups.count + (spec->transport == TRANSPORT_SERVER ? spec->max_sessions : 0);

    /* With `replies_from`, each of those has a second socket beside it. */
    return listening + dialled * (spec->replies_from.count ? 2 : 1);
}

/* Each time the kernel doubles a threaded process's table, the caller sleeps for milliseconds. */
static void grow_table(const struct relay *relay, uint64_t size)
{
    int fd =
        fcntl(queue_fd(relay->engine.events), F_DUPFD_CLOEXEC, (int)MIN(size, TABLE_AHEAD_MAX) - 1);

    fd_close(&fd);
}

void descriptors_release(struct relay *relay, const struct route_spec *spec)
{
    relay->descriptors_wanted -= needs_of(spec);
}

void descriptors_claim(struct relay *relay, const struct route_spec *spec)
{
    uint64_t wanted = relay->descriptors_wanted += needs_of(spec);
    struct rlimit limit = { 0 };

    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < OVERHEAD + wanted) {
        limit.rlim_cur = MIN(OVERHEAD + wanted, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
        getrlimit(RLIMIT_NOFILE, &limit);
    }
    limit.rlim_cur = MIN(limit.rlim_cur, INT_MAX);
    relay->engine.descriptor_ceiling = (int)(limit.rlim_cur - MIN(limit.rlim_cur / 8, RESERVE_MAX));
    grow_table(relay, MIN(limit.rlim_cur, OVERHEAD + wanted));
}

void descriptors_check(struct relay *relay)
{
    uint64_t wanted = relay->descriptors_wanted;

    if (wanted > (uint64_t)relay->engine.descriptor_ceiling && !relay->warned_of_descriptors) {
        relay->warned_of_descriptors = true;
        log_warn("the descriptor limit is too low for max sessions: raise it with ulimit -n or "
                 "LimitNOFILE",
                 FIELD_INT("usable", relay->engine.descriptor_ceiling),
                 FIELD_COUNT("wanted", OVERHEAD + wanted));
    }
}
