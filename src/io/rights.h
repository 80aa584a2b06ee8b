/* Messages of a fixed size over a Unix socket, each with at most one descriptor. */
#pragma once

#include "base/common.h"

/* `fd` may be -1. Both set errno on failure. */
bool rights_send(int channel, const void *data, size_t len, int fd);
/* *fd becomes the descriptor that came, closed on exec, or -1. */
bool rights_receive(int channel, void *data, size_t len, int *fd);
