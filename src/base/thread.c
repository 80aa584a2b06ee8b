#include "base/thread.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg,
                  struct error *err)
{
    sigset_t all;
    sigset_t before;
    int failure;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    failure = pthread_create(thread, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        errno = failure;
        return error_errno(err, "cannot start the %s thread", name);
    }
    pthread_setname_np(*thread, name);
    return true;
}

/* Not pthread_timedjoin_np(), whose clock can jump, nor its steady twin, which sanitizers miss. */
bool thread_join_by(pthread_t thread, uint64_t limit_ns)
{
    while (pthread_tryjoin_np(thread, NULL) != 0) {
        if (clock_now_ns() >= limit_ns)
            return false;
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    }
    return true;
}
