#include "transports/server/side.h"

#include "base/file.h"
#include "base/log.h"
#include "base/saved.h"
#include "engine/observe.h"

#include <errno.h>
#include <string.h>

void side_close_counted(struct shard *shard, struct watch *watch, uint32_t *overflow)
{
    struct traffic *traffic = &shard->traffic[DOWN];
    struct udp_unread unread;

    if (watch->fd < 0)
        return;
    /* On loopback, the answer to what is still unsent can come before the close. */
    outbox_flush(&shard->worker->outbox);
    unread = udp_discard(watch->fd);
    traffic->received += unread.count;
    traffic->received_bytes += unread.bytes;
    traffic->dropped[DROP_SESSION_ENDED] += unread.count;
    if (overflow && unread.count > 1)
        shard_count_overflow(shard, DOWN, udp_take_overflow(watch->fd, overflow));
    worker_close(shard->worker, watch);
}

bool side_follow_spec(struct side *side, struct shard *shard, int connected)
{
    struct watch *watch = &side->watch;

    if (connected < 0 || shard->spec->replies_from.count == 0) {
        side_close_counted(shard, watch, &side->overflow);
        return true;
    }
    if (watch->fd >= 0)
        return true;
    watch->fd = udp_open_beside(connected);
    side->overflow = 0;
    if (watch->fd >= 0 && watch->fd < shard->engine->descriptor_ceiling &&
        worker_watch(shard->worker, watch)) {
        worker_want_arrivals(shard->worker, watch->fd);
        return true;
    }
    worker_close(shard->worker, watch);
    return false;
}

int side_read(struct side *side, struct shard *shard)
{
    int count = inbox_read(&shard->worker->inbox, &(struct udp_socket){ .fd = side->watch.fd });

    /* A buffer that overflowed was full. */
    if (count > 1)
        shard_count_overflow(shard, DOWN, udp_take_overflow(side->watch.fd, &side->overflow));
    worker_read_clock(shard->worker);
    return count;
}

bool side_accepts(struct shard *shard, int slot)
{
    const struct inbox *inbox = &shard->worker->inbox;
    const struct peer sender = { addr_from_socket(&inbox->senders[slot].any), shard->view.listen };

    if (cidr_list_contains(&shard->spec->replies_from, &sender.addr.ip))
        return true;
    observe_rejected(shard, DOWN, &sender, inbox->slots[slot], inbox->lengths[slot],
                     DROP_NOT_ALLOWED);
    if (shard_may_warn(shard))
        log_warn("reply dropped: its sender is not in --replies-from",
                 FIELD_ADDR("from", &sender.addr), FIELD_TEXT("route", shard->spec->name));
    return false;
}

bool side_keep_watch(struct shard *shard, struct watch *watch, uint32_t number, struct saved *saved)
{
    watch->fd = saved_descriptor(saved, number, watch->fd);
    if (!saved->restoring || watch->fd < 0)
        return watch->fd >= 0;
    worker_want_arrivals(shard->worker, watch->fd);
    if (worker_watch(shard->worker, watch))
        return true;
    fd_close(&watch->fd);
    return saved_fail(saved, "cannot watch a socket: %s", strerror(errno));
}

void side_keep(struct side *side, struct shard *shard, uint32_t number, struct saved *saved)
{
    if (!saved_enter(saved, number, side->watch.fd >= 0))
        return;
    side_keep_watch(shard, &side->watch, 1, saved);
    SAVED_UNSIGNED(saved, 2, side->overflow);
    saved_leave(saved);
}
