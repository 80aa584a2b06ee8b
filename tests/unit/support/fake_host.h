/*
 * A stand-in for the relay, for testing a protocol: one route, a clock that the test moves, and a
 * record of all that the protocol did. Every call goes through the protocol's table.
 */
#pragma once

#include "games/idtech3/settings.h"
#include "games/protocol.h"

enum { FAKE_SESSIONS_MAX = 16, FAKE_RECORDS_MAX = 64, FAKE_LOG_MAX = 16384 };

/* The first two equal the directions. */
enum fake_exit { FAKE_UP, FAKE_DOWN, FAKE_PUBLIC, FAKE_ASKED, FAKE_EXITS };

struct fake_datagram {
    struct fake_datagram *next;
    struct addr client; /* Whose session it left, or to whom it went from the public socket. */
    size_t len;
    uint8_t data[];
};

struct fake_session {
    struct protocol_session session;
    bool open;
    const char *ended; /* The reason, once it has ended. */
    bool muted;
    struct sanction mute;
};

struct fake_host {
    const struct protocol *protocol;
    struct protocol_route route;
    struct fake_session sessions[FAKE_SESSIONS_MAX];
    uint64_t sessions_opened;
    struct names *names;
    uint64_t now_ns; /* The calendar moves with it. */
    uint64_t random;
    const struct sanction *ban; /* On every newcomer, while set. */
    bool refuses_commands;

    struct fake_datagram *first[FAKE_EXITS];
    struct fake_datagram *last[FAKE_EXITS];
    struct fake_datagram *taken;
    /* The counts go on, but only the first FAKE_RECORDS_MAX of each are kept. */
    struct command commands[FAKE_RECORDS_MAX];
    size_t command_count;
    struct relay_event events[FAKE_RECORDS_MAX];
    size_t event_count;
    struct player_input inputs[FAKE_RECORDS_MAX];
    size_t input_count;
    struct endpoint lookups[MASTERS_MAX]; /* By slot. */
    char log[FAKE_LOG_MAX];               /* "message key=value ...\n", until it is full. */

    /* For the call in progress. */
    struct protocol_context context;
    enum direction direction;
    bool replaced;
};

/* Takes over the reference to `spec`, and opens the route. Aborts without memory, as all here do.
 */
struct fake_host *fake_host_new(const struct protocol *protocol, struct route_spec *spec);
void fake_host_free(struct fake_host *host);

/* For calling the table directly. Either of session and peer may be NULL. */
struct protocol_context *fake_context(struct fake_host *host, struct fake_session *session,
                                      const struct peer *peer);
int64_t fake_unix_ms(const struct fake_host *host);
/* The session of a client such as "192.0.2.1:5000", ended or not; NULL if it has none. */
struct fake_session *fake_session(struct fake_host *host, const char *client);
/* As the relay does when a session times out. */
void fake_close(struct fake_host *host, struct fake_session *session);

/* A datagram from or for that client, by the path that the relay would take. */
enum drop fake_deliver(struct fake_host *host, const char *client, enum direction direction,
                       const void *data, size_t len);
/* Ends the session after the orders that the relay ends it after. */
bool fake_order(struct fake_host *host, struct fake_session *session, const struct order *order);
/* Moves the clock, waking the route and its sessions at their deadlines. */
void fake_advance(struct fake_host *host, uint64_t ns);

/* The oldest datagram that left by this exit, or NULL. Valid until the next fake_take(). */
const struct fake_datagram *fake_take(struct fake_host *host, enum fake_exit exit);
/* Discards what has left by this exit, and returns how many there were. */
size_t fake_drain(struct fake_host *host, enum fake_exit exit);
