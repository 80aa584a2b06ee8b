/*
 * The real relay and engine on a made-up machine: a transport with no sockets, a clock that the
 * test moves, and a record of all that came out. Everything here aborts without memory.
 */
#pragma once

#include "engine/session.h"
#include "relay/plan.h"
#include "relay/relay.h"

enum { FAKE_RECORDS_MAX = 64, FAKE_LOOKUPS_MAX = 8, FAKE_LOG_MAX = 65536, FAKE_PORTS = 4096 };
/* Sessions for which these do not suffice are lost in a crash. */
enum { FAKE_RESUME_SLOTS = 32 };

/* The first two equal the directions. */
enum fake_exit { FAKE_UP, FAKE_DOWN, FAKE_PUBLIC, FAKE_ASKED, FAKE_EXITS };

struct fake_datagram {
    struct fake_datagram *next;
    struct addr client; /* Whose session it left, or to whom it went from the public socket. */
    struct addr server; /* For FAKE_UP and FAKE_ASKED. */
    size_t len;
    uint8_t data[];
};

struct fake_host {
    struct relay *relay;
    struct worker *worker;
    /* The route that the calls below are about. */
    struct route *route;
    struct shard *shard;
    struct sanctions *sanctions;
    struct names *names;
    struct resume *resume;
    struct resume_slot *resume_file;
    uint64_t now_ns; /* The calendar moves with it. */

    uint16_t taken_port; /* Another program listens there. */
    size_t sockets_max;
    size_t sockets;
    bool source_ports[FAKE_PORTS];

    struct fake_datagram *first[FAKE_EXITS];
    struct fake_datagram *last[FAKE_EXITS];
    struct fake_datagram *taken;
    bool stalled; /* The control thread takes no requests. */
    /* The counts go on, but only the first FAKE_RECORDS_MAX of each are kept. */
    struct command commands[FAKE_RECORDS_MAX];
    size_t command_count;
    struct relay_event events[FAKE_RECORDS_MAX]; /* But for sessions that open and close. */
    size_t event_count;
    struct relay_event closings[FAKE_RECORDS_MAX];
    size_t closing_count;
    struct player_input inputs[FAKE_RECORDS_MAX];
    size_t input_count;
    struct endpoint lookups[FAKE_LOOKUPS_MAX]; /* By slot. */
    struct post *post;                         /* The newest, or NULL. */
    size_t post_count;
    char log[FAKE_LOG_MAX]; /* "message key=value ...\n", until it is full. */

    bool is_dying; /* Nothing that the relay does leaves a trace. */
    struct tap tap;
    enum drop fate;
};

/* Takes over the reference to `spec`, and starts its route. Only one host exists at a time. */
struct fake_host *fake_host_new(struct route_spec *spec);
void fake_host_free(struct fake_host *host);

/* Takes over the references. As a reload: these replace all routes, or nothing changes. */
struct change_result fake_plan(struct fake_host *host, struct route_spec **specs, size_t count);
/* The same for one spec, which must apply. NULL tells the route that its own has changed. */
void fake_reload(struct fake_host *host, struct route_spec *spec);
/*
 * Saves the relay, frees it without a goodbye, and restores it into a new one with the same specs.
 * Pointers to routes, shards and sessions are stale afterwards.
 */
void fake_upgrade(struct fake_host *host);
/* The steps of that. The caller frees `data`. */
struct writer fake_save(struct fake_host *host);
/* In place of the relay and the names, new ones with no routes. The old ones say no goodbye. */
void fake_replace_relay(struct fake_host *host);
/* Takes over the references, of which there is at least one. Returns whether all was restored. */
bool fake_restore(struct fake_host *host, const void *data, size_t len, struct route_spec **specs,
                  size_t count);
/*
 * As `kill -9` and a start with the same routes: only the records of engine/resume.h are left, as
 * they were last written. Pointers are stale afterwards, as above.
 */
void fake_crash(struct fake_host *host);
/* The same, with this long between the two. */
void fake_crash_for(struct fake_host *host, uint64_t down_ns);
/* Has the route say goodbye. */
void fake_stop(struct fake_host *host);
/* Bans every IPv4 address, or lifts that for NULL. */
void fake_ban(struct fake_host *host, const struct sanction *ban);
/* Mutes this client's address, or lifts that for NULL. Nobody is told. */
void fake_mute(struct fake_host *host, const char *client, const struct sanction *mute);
/* Fills the queue of requests, and leaves it so. */
void fake_stall(struct fake_host *host);

int64_t fake_unix_ms(const struct fake_host *host);
struct addr fake_addr(const char *text);
/* The session of a client such as "192.0.2.1:5000", live or lingering; NULL if it has none. */
struct session *fake_session(struct fake_host *host, const char *client);
/* Why that client's last session ended; NULL if it has a live one, or never had any. */
const char *fake_ended(struct fake_host *host, const char *client);
/* As when the session times out. */
void fake_close(struct fake_host *host, struct session *session);

/* A datagram from or for that client. Returns why it was dropped, if that is known at once. */
enum drop fake_deliver(struct fake_host *host, const char *client, enum direction direction,
                       const void *data, size_t len);
/* From the server to the route's own socket. */
void fake_answer(struct fake_host *host, const void *data, size_t len);
bool fake_order(struct fake_host *host, struct session *session, const struct order *order);
/* Moves the clock, with a stop at each timer. Call it with 0 after any call to the relay itself. */
void fake_advance(struct fake_host *host, uint64_t ns);

/* The oldest datagram that left by this exit, or NULL. Valid until the next fake_take(). */
const struct fake_datagram *fake_take(struct fake_host *host, enum fake_exit exit);
/* Discards what has left by this exit, and returns how many there were. */
size_t fake_drain(struct fake_host *host, enum fake_exit exit);
