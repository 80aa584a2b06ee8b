/* Telling taps, the debug log and the control thread what passes. `session` may be NULL. */
#pragma once

#include "engine/session.h"
#include "model/event.h"

/* A datagram as taps are to see it, which is not always as it leaves. */
struct tap_datagram {
    enum direction direction;
    const uint8_t *data;
    size_t len;
    struct fate fate;
    struct marks marks;
};

/* One that comes out of the link on its way up. */
struct tap_datagram observe_delivered(const struct packet *packet);
/* Counts a datagram that belongs to no session as received and dropped. */
void observe_rejected(struct shard *shard, enum direction direction, const struct peer *peer,
                      const uint8_t *data, size_t len, enum drop reason);
void observe_wire(struct shard *shard, const struct session *session, const struct peer *peer,
                  enum direction direction, const uint8_t *data, size_t len);
void observe_fate(struct shard *shard, const struct session *session, const struct peer *peer,
                  const struct tap_datagram *seen);
void observe_event(struct shard *shard, const struct session *session, enum event_kind kind,
                   const char *text, uint16_t port);
/* `out` must be zeroed. */
void observe_session(struct session *session, struct session_info *out);
/* Of its new health. */
void observe_backend(const struct backend *backend);
/* Only while a tap wants TAP_LINK. */
void observe_link(const struct session *session, const struct tap_datagram *seen);
