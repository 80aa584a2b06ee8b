/*
 * Connected sockets. The kernel gives such a socket only what its peer sends, so it would never
 * hear the lab. It is connected to the lab instead, with a socket filter that admits only
 * envelopes from the peer. The filter is also the only record of that peer, which therefore
 * follows the socket through dup(), fork() and close() with no table to keep.
 */
#pragma once

#include "proxy.h"

/*
 * Diverts fd to the lab if the program has connected it since the last call. Returns whether it
 * is connected, and then the peer that the program chose. May change errno.
 */
bool midlane_connected_peer(int fd, const struct proxy *proxy, struct midlane_endpoint *peer);
