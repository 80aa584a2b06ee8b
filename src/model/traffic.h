/* Directions, the reasons for which a datagram is dropped, and the counts kept of both. */
#pragma once

#include "base/common.h"

struct saved;

/* Up is from the client to the server. */
enum direction { UP, DOWN };
enum { DIRECTIONS = 2 };

enum drop {
    DROP_NONE,
    /* By the emulated link. */
    DROP_LINK_LOSS,
    DROP_LINK_MTU,
    DROP_LINK_QUEUE,
    DROP_LINK_MEMORY,
    /* At admission. */
    DROP_BANNED,
    DROP_NOT_ALLOWED,
    DROP_DRAINING,
    DROP_SESSION_CAP,
    DROP_IP_CAP,
    DROP_RATE_CAP,
    DROP_NO_SOCKET,
    DROP_NO_MEMORY,
    DROP_BAD_ENVELOPE,
    DROP_BAD_PROXY_HEADER,
    DROP_NO_PROXY_HEADER,
    /* By the kernel or the network. */
    DROP_RECEIVE_OVERFLOW,
    DROP_SEND_BUFFER,
    DROP_TOO_LARGE,
    DROP_REFUSED,
    DROP_UNREACHABLE,
    DROP_SESSION_ENDED,
    /* By a protocol. */
    DROP_FILTERED,
    DROP_MALFORMED,
    DROP_UNSUPPORTED,
    DROP_BAD_TOKEN,
    DROP_ABSORBED,
    DROP_ANSWERED,
    DROP_QUERY_LIMIT,
    DROP_REPLY_LIMIT,
    DROP_SERVER_DOWN,
    DROP_SLOT_TAKEN,
    DROP_REASONS
};

/* Bucket i holds delays below delay_bucket_limit_ns(i); they are at most 1/16 wide. */
enum { DELAY_BUCKETS = 400 };

struct delays {
    uint64_t count;
    uint64_t sum_ns;
    uint64_t min_ns;
    uint64_t max_ns;
    uint64_t buckets[DELAY_BUCKETS];
};

/* One direction. Always: received + duplicated + made = forwarded + all dropped + queued. */
struct traffic {
    uint64_t received;
    uint64_t received_bytes;
    uint64_t duplicated;
    uint64_t made; /* By a protocol: answers, resends, injected messages. */
    uint64_t forwarded;
    uint64_t forwarded_bytes;
    uint64_t offloaded; /* Forwarded by the kernel alone. */
    uint64_t screened;  /* Dropped or answered by the kernel alone. */
    uint64_t queued;
    uint64_t bounced; /* Forwarded, but an ICMP error came back. */
    uint64_t corrupted;
    uint64_t reordered;
    uint64_t dropped[DROP_REASONS];
    struct delays delays; /* How long the emulated link really held what it delivered. */
};

/* "up" or "down" */
const char *direction_name(enum direction direction);
enum direction direction_reverse(enum direction direction);
/* As logs, metrics and the API spell it, such as "link_loss". */
const char *drop_name(enum drop reason);

uint64_t traffic_dropped(const struct traffic *traffic);
void traffic_add(struct traffic *sum, const struct traffic *part);
/* All but `queued`, which the links count again as they are restored. */
void traffic_keep(struct traffic *traffic, uint32_t number, struct saved *saved);

void delays_add(struct delays *delays, uint64_t delay_ns);
uint64_t delay_bucket_limit_ns(size_t bucket);
/* The delay that this share (0 to 1) of all did not exceed; 0 if there were none. */
uint64_t delays_percentile_ns(const struct delays *delays, double share);
