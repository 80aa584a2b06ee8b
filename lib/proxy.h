/* Where the lab is, as MIDLANE_PROXY says. */
#pragma once

#include "envelope.h"

enum proxy_mode { PROXY_ON, PROXY_OFF, PROXY_UNUSABLE };

struct proxy {
    enum proxy_mode mode;
    /* A port of 0 means that the lab has no address in that family. */
    struct midlane_endpoint ipv4;
    struct midlane_endpoint ipv6;
    char link[ENVELOPE_LINK_SIZE]; /* MIDLANE_LINK, padded with NULs. */
};

/* The first call reads the variable, may ask DNS, and reports an unusable value on stderr. */
const struct proxy *midlane_proxy_get(void);
/* The lab's address in the family of peer, or NULL. */
const struct midlane_endpoint *midlane_proxy_towards(const struct proxy *proxy,
                                                     const struct midlane_endpoint *peer);
bool midlane_proxy_is_at(const struct proxy *proxy, const struct midlane_endpoint *endpoint);
