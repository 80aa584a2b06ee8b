/* The kernel's side of games/fast_path.h, for running a classifier in a test. */
#pragma once

#include "support/fake_host.h"

/* What the protocol declares for that client's session now. */
struct fast_path fake_fast_path(struct fake_host *host, const char *client,
                                enum direction direction);
/* The kernel's verdict under that declaration. */
enum fast_verdict fake_classify(const struct fast_path *path, const uint8_t *data, size_t len);
/* The same, but it changes the datagram as the kernel would. False if that comes up. */
bool fake_forward(const struct fast_path *path, uint8_t *data, size_t len);
