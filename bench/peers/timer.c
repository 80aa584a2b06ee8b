/* The floor for any delay: `timer COUNT RATE` prints how late a bare timerfd wakes. */
#include "base/clock.h"
#include "base/parse.h"
#include "peers/samples.h"

#include <stdio.h>
#include <sys/timerfd.h>
#include <unistd.h>

static bool sleep_until(int fd, uint64_t deadline_ns)
{
    struct itimerspec when = {
        .it_value = { (time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S) },
    };
    uint64_t expiries;

    return timerfd_settime(fd, TFD_TIMER_ABSTIME, &when, NULL) == 0 &&
           read(fd, &expiries, sizeof(expiries)) == sizeof(expiries);
}

static bool measure(uint64_t count, uint64_t rate, struct samples *lateness, struct error *err)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    uint64_t deadline_ns = clock_now_ns();
    bool ok = fd >= 0;

    for (uint64_t i = 0; ok && i < count; i++) {
        deadline_ns += NS_PER_S / rate;
        ok = sleep_until(fd, deadline_ns);
        samples_add(lateness, clock_now_ns() - deadline_ns);
    }
    if (!ok)
        error_errno(err, "timerfd");
    if (fd >= 0)
        close(fd);
    return ok;
}

int main(int argc, char **argv)
{
    static struct samples lateness;
    struct error err = { "usage: timer COUNT RATE" };
    uint64_t count;
    uint64_t rate;

    if (argc != 3 || !parse_number(argv[1], 1, SAMPLES_MAX, &count, &err) ||
        !parse_number(argv[2], 1, NS_PER_S, &rate, &err) ||
        !measure(count, rate, &lateness, &err)) {
        fprintf(stderr, "timer: %s\n", err.text);
        return 1;
    }
    printf("{");
    samples_print(&lateness, "late");
    printf("}\n");
    return 0;
}
