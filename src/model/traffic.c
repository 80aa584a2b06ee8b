#include "model/traffic.h"

#include "base/saved.h"
#include "base/text.h"

#include <string.h>

/* Delays count in microseconds, in 16 buckets to each power of two. */
enum { STEP_BITS = 4, STEPS = 1 << STEP_BITS };

static const char *const drop_names[DROP_REASONS] = {
    [DROP_NONE] = "none",
    [DROP_LINK_LOSS] = "link_loss",
    [DROP_LINK_MTU] = "link_mtu",
    [DROP_LINK_QUEUE] = "link_queue",
    [DROP_LINK_MEMORY] = "link_memory",
    [DROP_BANNED] = "banned",
    [DROP_NOT_ALLOWED] = "not_allowed",
    [DROP_DRAINING] = "draining",
    [DROP_SESSION_CAP] = "session_cap",
    [DROP_IP_CAP] = "ip_cap",
    [DROP_RATE_CAP] = "rate_cap",
    [DROP_NO_SOCKET] = "no_socket",
    [DROP_NO_MEMORY] = "no_memory",
    [DROP_BAD_ENVELOPE] = "bad_envelope",
    [DROP_BAD_PROXY_HEADER] = "bad_proxy_header",
    [DROP_NO_PROXY_HEADER] = "no_proxy_header",
    [DROP_RECEIVE_OVERFLOW] = "receive_overflow",
    [DROP_SEND_BUFFER] = "send_buffer",
    [DROP_TOO_LARGE] = "too_large",
    [DROP_REFUSED] = "refused",
    [DROP_UNREACHABLE] = "unreachable",
    [DROP_SESSION_ENDED] = "session_ended",
    [DROP_FILTERED] = "filtered",
    [DROP_MALFORMED] = "malformed",
    [DROP_UNSUPPORTED] = "unsupported",
    [DROP_BAD_TOKEN] = "bad_token",
    [DROP_ABSORBED] = "absorbed",
    [DROP_ANSWERED] = "answered",
    [DROP_QUERY_LIMIT] = "query_limit",
    [DROP_REPLY_LIMIT] = "reply_limit",
    [DROP_SERVER_DOWN] = "server_down",
    [DROP_SLOT_TAKEN] = "slot_taken",
};

const char *direction_name(enum direction direction)
{
    return direction == UP ? "up" : "down";
}

enum direction direction_reverse(enum direction direction)
{
    return direction == UP ? DOWN : UP;
}

const char *drop_name(enum drop reason)
{
    return drop_names[reason];
}

uint64_t traffic_dropped(const struct traffic *traffic)
{
    uint64_t total = 0;

    for (size_t reason = 0; reason < DROP_REASONS; reason++)
        total += traffic->dropped[reason];
    return total;
}

static void delays_merge(struct delays *sum, const struct delays *part)
{
    if (part->count == 0)
        return;
    sum->min_ns = sum->count ? MIN(sum->min_ns, part->min_ns) : part->min_ns;
    sum->max_ns = MAX(sum->max_ns, part->max_ns);
    sum->count += part->count;
    sum->sum_ns += part->sum_ns;
    for (size_t i = 0; i < DELAY_BUCKETS; i++)
        sum->buckets[i] += part->buckets[i];
}

void traffic_add(struct traffic *sum, const struct traffic *part)
{
    sum->received += part->received;
    sum->received_bytes += part->received_bytes;
    sum->duplicated += part->duplicated;
    sum->made += part->made;
    sum->forwarded += part->forwarded;
    sum->forwarded_bytes += part->forwarded_bytes;
    sum->offloaded += part->offloaded;
    sum->screened += part->screened;
    sum->queued += part->queued;
    sum->bounced += part->bounced;
    sum->corrupted += part->corrupted;
    sum->reordered += part->reordered;
    for (size_t reason = 0; reason < DROP_REASONS; reason++)
        sum->dropped[reason] += part->dropped[reason];
    delays_merge(&sum->delays, &part->delays);
}

/* By name, since the reasons are in no lasting order. */
static void keep_drops(struct traffic *traffic, uint32_t number, struct saved *saved)
{
    for (size_t next = 0;; next++) {
        char name[64] = "";
        uint64_t count = 0;

        while (next < DROP_REASONS && !traffic->dropped[next])
            next++;
        if (!saved_enter(saved, number, next < DROP_REASONS))
            return;
        if (!saved->restoring) {
            text_copy(name, sizeof name, drop_names[next]);
            count = traffic->dropped[next];
        }
        saved_text(saved, 1, name, sizeof name);
        SAVED_UNSIGNED(saved, 2, count);
        for (size_t reason = 0; reason < DROP_REASONS; reason++)
            if (strcmp(name, drop_names[reason]) == 0)
                traffic->dropped[reason] = count;
        saved_leave(saved);
    }
}

void traffic_keep(struct traffic *traffic, uint32_t number, struct saved *saved)
{
    struct delays *delays = &traffic->delays;

    if (!saved_enter(saved, number, true))
        return;
    SAVED_UNSIGNED(saved, 1, traffic->received);
    SAVED_UNSIGNED(saved, 2, traffic->received_bytes);
    SAVED_UNSIGNED(saved, 3, traffic->duplicated);
    SAVED_UNSIGNED(saved, 4, traffic->made);
    SAVED_UNSIGNED(saved, 5, traffic->forwarded);
    SAVED_UNSIGNED(saved, 6, traffic->forwarded_bytes);
    SAVED_UNSIGNED(saved, 7, traffic->offloaded);
    SAVED_UNSIGNED(saved, 8, traffic->bounced);
    SAVED_UNSIGNED(saved, 9, traffic->corrupted);
    SAVED_UNSIGNED(saved, 10, traffic->reordered);
    keep_drops(traffic, 11, saved);
    SAVED_UNSIGNED(saved, 12, delays->count);
    SAVED_UNSIGNED(saved, 13, delays->sum_ns);
    SAVED_UP_TO(saved, 14, delays->min_ns, INT64_MAX);
    SAVED_UP_TO(saved, 15, delays->max_ns, INT64_MAX);
    for (size_t i = 0; i < DELAY_BUCKETS && delays->count; i++)
        SAVED_UNSIGNED(saved, 16, delays->buckets[i]);
    SAVED_UNSIGNED(saved, 17, traffic->screened);
    saved_leave(saved);
}

static size_t bucket_of(uint64_t delay_ns)
{
    uint64_t us = delay_ns / NS_PER_US;
    size_t shift = us < STEPS ? 0 : (size_t)(63 - STEP_BITS - __builtin_clzll(us));

    return MIN(shift * STEPS + (us >> shift), DELAY_BUCKETS - 1);
}

uint64_t delay_bucket_limit_ns(size_t bucket)
{
    size_t shift = bucket < STEPS ? 0 : bucket / STEPS - 1;

    return ((bucket - shift * STEPS + 1) << shift) * NS_PER_US;
}

void delays_add(struct delays *delays, uint64_t delay_ns)
{
    delays->min_ns = delays->count ? MIN(delays->min_ns, delay_ns) : delay_ns;
    delays->max_ns = MAX(delays->max_ns, delay_ns);
    delays->count++;
    delays->sum_ns += delay_ns;
    delays->buckets[bucket_of(delay_ns)]++;
}

uint64_t delays_percentile_ns(const struct delays *delays, double share)
{
    double rank = share * (double)delays->count;

    for (size_t i = 0; i < DELAY_BUCKETS; i++) {
        double count = (double)delays->buckets[i];

        if (count > 0 && rank <= count) {
            uint64_t low = MAX(i ? delay_bucket_limit_ns(i - 1) : 0, delays->min_ns);
            uint64_t high = MAX(MIN(delay_bucket_limit_ns(i), delays->max_ns), low);

            return low + (uint64_t)((double)(high - low) * rank / count);
        }
        rank -= count;
    }
    return delays->max_ns;
}
