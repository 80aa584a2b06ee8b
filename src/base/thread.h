/* Starting a thread, and waiting for its end. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <signal.h>

/* For the caller, and so for the threads that it starts. Returns the mask to restore. */
sigset_t thread_block_signals(void);

/* The thread takes no signals: they belong to the control thread. name has 15 bytes at most. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg,
                  struct error *err);
/* Returns false if it still runs at this time of the steady clock. */
bool thread_join_by(pthread_t thread, uint64_t limit_ns);

/*
 * For the main thread, whose stack grows on demand: once the address space has run out, growing is
 * a crash and not an error. This grows it now, past what the deepest call needs.
 */
void thread_reserve_stack(void);
