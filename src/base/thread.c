#include "base/thread.h"

#include "base/clock.h"

#include <alloca.h>
#include <errno.h>

enum { STACK_RESERVE_BYTES = 256 * 1024 };

sigset_t thread_block_signals(void)
{
    static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL };
    sigset_t blocked;
    sigset_t before;

    sigfillset(&blocked);
    /* A blocked fault kills the process before a sanitizer can say where it was. */
    for (size_t i = 0; i < ARRAY_LEN(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    return before;
}

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg,
                  struct error *err)
{
    sigset_t before = thread_block_signals();
    int failure = pthread_create(thread, NULL, run, arg);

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

__attribute__((noinline)) void thread_reserve_stack(void)
{
    volatile char *lowest = alloca(STACK_RESERVE_BYTES);

    *lowest = 0;
}
