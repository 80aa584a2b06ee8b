/* The seccomp filter on the program, and the calls that it hands to midlane. */
#pragma once

#include "base/common.h"

#include <sys/types.h>

enum trapped_kind {
    CALL_SOCKET,
    CALL_BIND,
    CALL_SETSOCKOPT,
    CALL_RING_SETUP,
    CALL_RING_ENTER,
    CALL_UNKNOWN, /* A 32-bit socket call whose arguments cannot be read. */
};

/* Its thread waits until it is answered. */
struct trapped_call {
    int listener;
    uint64_t id;
    pid_t thread;
    enum trapped_kind kind;
    uint64_t arguments[5];
};

/* A socket option that only has its effect on the host, and so is trapped. */
struct host_option {
    int level;
    int name;
    bool is_membership; /* Of a multicast group. The others are integers that can be read back. */
};

extern const struct host_option host_options[];
extern const size_t host_option_count;

/* Puts this process and all its descendants under the filter. Returns the listener, or -1. */
int trap_install(void);
/* False if no call is waiting. */
bool trap_take(int listener, struct trapped_call *call);
/* Lets the next call through, whatever it is. */
void trap_wave_through(int listener);

/* Reads the caller's memory. */
bool trap_read(const struct trapped_call *call, uint64_t address, void *out, size_t len);
/* False once its thread has died, and its number may be another's. */
bool trap_is_waiting(const struct trapped_call *call);
/* The kernel runs it after all. */
void trap_continue(const struct trapped_call *call);
/* With 0 it succeeds. */
void trap_finish(const struct trapped_call *call, int error);
/* It returns a copy of the descriptor, or fails. */
void trap_give(const struct trapped_call *call, int fd, bool close_on_exec);
