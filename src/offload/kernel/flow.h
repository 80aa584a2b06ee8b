/* What user space and the kernel program share. Addresses and ports are in network order. */
#pragma once

#include "offload/kernel/gate.h"

#include <linux/types.h>

/* In every network namespace. */
enum { LOOPBACK_INTERFACE = 1 };
/* Two for each session. */
enum { FLOWS_MAX = 65536 };
/* Up to this many bytes with its headers, an IP packet fits any path. */
enum { FLOW_SMALL_BYTES = 1280 };

/* IPv4 addresses are in their IPv6-mapped form. */
struct flow_ends {
    __u32 from[4];
    __u32 to[4];
    __u16 from_port;
    __u16 to_port;
};

struct flow_key {
    struct flow_ends ends;
    /* The same addresses on another interface are a forgery, and are left to the kernel. */
    __u32 interface;
};

struct flow_rewrite {
    struct flow_ends ends;
    __u32 address_change; /* What the rewrite adds to a checksum. */
    __u32 port_change;
    __u32 interface; /* The way out, or 0 to stay on loopback. */
    __u32 mtu;
    __u32 meter;
    __u8 tos_mask; /* The bits of the TOS that are replaced by those of `tos`. */
    __u8 tos;
    __u8 dont_fragment;
    __u8 padding;
};

/* In memory that both sides map. Counts only ever grow, so neither side has to wait for the other.
 */
struct flow_meter {
    __u64 lease_ns; /* After this, packets take the ordinary path. */
    __u64 active_ns;
    __u64 packets;
    __u64 bytes;
    __u64 failed;
    __u64 large_ns; /* When it last carried more than FLOW_SMALL_BYTES. */
    __u64 padding;
    struct gate gate;
};
