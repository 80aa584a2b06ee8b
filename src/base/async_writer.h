/*
 * A bounded buffer in front of a descriptor, with a thread that does the writing, so that a stalled
 * terminal, pipe or disk stalls nobody else. Any thread may write to it.
 */
#pragma once

#include "base/common.h"
#include "base/error.h"

struct outlet;

/* The descriptor stays the caller's, and must stay open until outlet_free() returns. */
struct outlet *outlet_new(int fd, size_t capacity, struct error *err);
/*
 * Writes what is left, giving up on a reader that has taken nothing for a second. Returns the errno
 * of the last write that failed, or 0. After ETIMEDOUT the descriptor is still being written to.
 */
int outlet_free(struct outlet *outlet);
/* For a caller that must not wait: after the last write, ask until true, and only then free it. */
bool outlet_wind_down(struct outlet *outlet);

/* Takes all of it, or drops all of it and returns false. Never waits for the descriptor. */
bool outlet_write(struct outlet *outlet, const void *data, size_t len);
/* How many writes were dropped. */
uint64_t outlet_dropped(struct outlet *outlet);
/* The errno of the last failed write to the descriptor, or 0. */
int outlet_failure(struct outlet *outlet);
