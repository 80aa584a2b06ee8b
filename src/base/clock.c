#include "base/clock.h"

#include "base/writer.h"

#include <inttypes.h>
#include <time.h>

enum { MINUTE_S = 60, HOUR_S = 60 * MINUTE_S, DAY_S = 24 * HOUR_S };

static uint64_t read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t clock_now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

uint64_t clock_unix_ns(void)
{
    return read_ns(CLOCK_REALTIME);
}

int64_t clock_unix_ms(void)
{
    return (int64_t)(clock_unix_ns() / NS_PER_MS);
}

void clock_sleep_until(uint64_t wake_ns)
{
    struct timespec wake = { (time_t)(wake_ns / NS_PER_S), (long)(wake_ns % NS_PER_S) };

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
}

struct time_text time_text(int64_t unix_ms)
{
    time_t seconds = (time_t)(MAX(unix_ms, 0) / MS_PER_S);
    struct time_text out;
    struct writer w = writer_of(out.text, sizeof out.text);
    struct tm utc = { 0 };

    gmtime_r(&seconds, &utc);
    writer_printf(&w, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", utc.tm_year + 1900, utc.tm_mon + 1,
                  utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                  (int)(MAX(unix_ms, 0) % MS_PER_S));
    writer_finish(&w);
    return out;
}

static int64_t divide_up(int64_t value, int64_t unit)
{
    return value / unit + (value % unit > 0);
}

static void write_amount(struct writer *w, int64_t count, const char *unit)
{
    writer_printf(w, "%s%" PRId64 " %s%s", w->len ? " " : "", count, unit, count == 1 ? "" : "s");
}

struct time_text time_left_text(int64_t ms)
{
    int64_t seconds = divide_up(MAX(ms, 0), MS_PER_S);
    int64_t minutes = divide_up(seconds, MINUTE_S);
    struct time_text out;
    struct writer w = writer_of(out.text, sizeof out.text);

    if (seconds < INT64_C(2) * MINUTE_S) {
        write_amount(&w, seconds, "second");
    } else if (seconds <= INT64_C(2) * HOUR_S) {
        write_amount(&w, minutes, "minute");
    } else if (seconds <= INT64_C(2) * DAY_S) {
        write_amount(&w, minutes / 60, "hour");
        if (minutes % 60)
            write_amount(&w, minutes % 60, "minute");
    } else {
        write_amount(&w, divide_up(seconds, DAY_S), "day");
    }
    writer_finish(&w);
    return out;
}
