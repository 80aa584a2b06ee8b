/* Saving and restoring a stream. Restore only into one that is as new. */
#pragma once

#include "base/saved.h"
#include "games/ddnet/stream/stream.h"

/* Each entry is a record of this number, at most max_len long. */
void ddnet_backlog_keep(struct ddnet_backlog *backlog, struct saved *saved, uint32_t number,
                        size_t max_len);
void ddnet_stream_keep(struct ddnet_stream *stream, struct saved *saved);

/* Whether the sender could repeat all that the receiver may lack. */
bool ddnet_stream_survives_crash(const struct ddnet_stream *stream);
/*
 * Only the counters, and which of the unacknowledged originals were dropped; the others come back
 * as lost. A stream that does not survive comes back with nothing but its ack.
 */
void ddnet_stream_keep_for_crash(struct ddnet_stream *stream, struct saved *saved);
/* Grows whenever that would save something else. */
static inline uint64_t ddnet_stream_progress(const struct ddnet_stream *stream)
{
    return stream->taken + stream->issued + stream->acked + stream->pinned +
           (stream->issued - stream->slot_count);
}
