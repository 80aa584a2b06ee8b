/* Starting a thread. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* The thread takes no signals: they belong to the control thread. name has 15 bytes at most. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg,
                  struct error *err);
