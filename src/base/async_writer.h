/*
 * A bounded buffer in front of a descriptor, with a thread that does the writing, so that a stalled
 * terminal, pipe or disk stalls nobody else. Any thread may write to it.
 */
#pragma once

#include "base/common.h"
#include "base/error.h"

struct async_writer;

/* The descriptor stays the caller's, and must stay open until async_writer_free() returns. */
struct async_writer *async_writer_new(int fd, size_t capacity, struct error *err);
/*
 * Writes what is left, giving up on a reader that has taken nothing for a second. Returns the errno
 * of the last write that failed, or 0. After ETIMEDOUT the descriptor is still being written to.
 */
int async_writer_free(struct async_writer *async_writer);
/* For a caller that must not wait: after the last write, ask until true, and only then free it. */
bool async_writer_wind_down(struct async_writer *async_writer);

/* Waits a second at most for the descriptor to take what has been written so far. */
bool async_writer_flush(struct async_writer *async_writer);

/* Takes all of it, or drops all of it and returns false. Never waits for the descriptor. */
bool async_writer_write(struct async_writer *async_writer, const void *data, size_t len);
/* How many writes were dropped. */
uint64_t async_writer_dropped(struct async_writer *async_writer);
/* Adds those of the writer that it has followed in an upgrade. */
void async_writer_add_dropped(struct async_writer *async_writer, uint64_t count);
/* The errno of the last failed write to the descriptor, or 0. */
int async_writer_failure(struct async_writer *async_writer);
