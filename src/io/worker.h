/* A packet thread: one epoll loop, with timers and buffers that all its routes share. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "base/timers.h"
#include "io/inbox.h"
#include "io/neighbours.h"
#include "io/outbox.h"
#include "model/tap.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

enum { TAPS_MAX = 64 };

/* A descriptor that the loop reads. `ready` takes a bounded amount, and is called again for more.
 */
struct watch {
    int fd;
    void (*ready)(struct watch *watch);
};

/* Memory that is freed once no event or outgoing datagram of this round can point into it. */
struct deferred_free {
    struct deferred_free *next;
    void *memory;
};

/* Work that must wait until this round's datagrams have left. list_remove() calls it off. */
struct after_send {
    struct list node;
    void (*run)(struct after_send *after_send);
};

/* A socket's turn, late in a round. `take` returns how many sessions it opened, given `most`. */
struct late_turn {
    struct list node;
    size_t (*take)(struct late_turn *turn, size_t most);
};

/* What one worker asks of another. */
struct chore {
    void (*run)(struct chore *chore);
};

struct worker_call {
    void (*run)(void *arg);
    void *arg;
};

/* Apart from making, freeing, calling and posting, all of this is for the worker's own thread. */
struct worker {
    uint64_t now_ns;
    int64_t unix_ms;
    bool precise;
    uint64_t waited_ns; /* How long before now_ns the datagram in hand arrived, if that is known. */
    uint32_t round;     /* Counts the turns of the loop. */
    bool overloaded;    /* More sockets are ready than one round serves. */
    unsigned tap_kinds;
    size_t tap_count;
    const struct tap *taps[TAPS_MAX];

    int epoll_fd;
    struct watch *backlogged;
    struct list late_turns;
    int64_t openings; /* How many sessions the late turns may still open. */
    struct timers timers;
    size_t timer_count;
    struct watch clock;
    uint64_t armed_ns;
    uint64_t epochs_ns[2]; /* If precise: Unix time less now_ns, at the last two readings. */
    struct deferred_free *deferred_frees;
    struct list after_sends;

    size_t route_count; /* The control thread's. */
    pthread_t thread;
    bool running;
    bool parked; /* It answers calls, and does nothing else. */
    struct watch wakeup_fd;
    bool called;
    _Atomic(const struct worker_call *) call;
    sem_t call_done;
    _Atomic(struct chore *) chore;

    struct neighbours neighbours;
    struct outbox outbox;
    struct inbox inbox;
};

/* A precise one wakes early for each timer and spins, and knows when datagrams arrived. */
struct worker *worker_new(bool precise, struct error *err);
/* One with no thread, sockets or clock, for tests: its maker runs it, with worker_advance(). */
struct worker *worker_new_manual(uint64_t now_ns);
/* Moves a manual worker's clock to this time, stopping for each timer on the way. */
void worker_advance(struct worker *worker, uint64_t until_ns);
void worker_free(struct worker *worker);

/* From the control thread: runs this between two rounds, with nothing unsent, and waits for it. */
void worker_call(struct worker *worker, void (*run)(void *arg), void *arg);
/* From the control thread: sets `parked` between two rounds. */
void worker_park(struct worker *worker, bool parked);
/* From any thread, without waiting. A worker has one chore; asking again until it runs is free. */
void worker_post(struct worker *worker, struct chore *chore);

/* Both set errno on failure. A paused watch is not served until worker_resume(), which cannot fail.
 */
bool worker_watch(struct worker *worker, struct watch *watch);
bool worker_watch_paused(struct worker *worker, struct watch *watch);
void worker_resume(struct worker *worker, struct watch *watch);
void worker_pause(struct worker *worker, struct watch *watch);
/* For a descriptor that is another's to close. `ready` is not called again. */
void worker_unwatch(struct worker *worker, struct watch *watch);
/* Sends what is waiting, then closes the descriptor. `ready` is not called again. */
void worker_close(struct worker *worker, struct watch *watch);
/* For a socket that serves many sessions: it gets a turn in each round, not one among thousands. */
void worker_note_backlog(struct worker *worker, struct watch *watch);
/*
 * For a socket that strangers write to: it is served after the others, and only as fast as the
 * answers to the sessions that it opens are read. list_remove() calls the turn off.
 */
void worker_serve_late(struct worker *worker, struct late_turn *turn);

/* A timer is added before it is set, so that setting it cannot fail. */
bool worker_add_timer(struct worker *worker, struct timer *timer, void (*fire)(struct timer *));
void worker_set_timer(struct worker *worker, struct timer *timer, uint64_t due_ns);
void worker_remove_timer(struct worker *worker, struct timer *timer);

/* Runs it once, however often this is called before then. */
void worker_after_send(struct worker *worker, struct after_send *after_send);
void worker_defer_free(struct worker *worker, struct deferred_free *deferred_free, void *memory);
/* Call it after each read, so that no delay is counted from before a datagram came. */
void worker_read_clock(struct worker *worker);
/* Has the kernel stamp what comes to this socket, if the worker is precise. */
void worker_want_arrivals(const struct worker *worker, int fd);
/* After that: the kernel's stamp of the datagram about to be handled, or 0 if it has none. */
void worker_note_arrival(struct worker *worker, uint64_t unix_ns);
