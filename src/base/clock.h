/* The two clocks. Deadlines use the steady one; only what is shown or stored uses the calendar. */
#pragma once

#include "base/common.h"

struct time_text {
    char text[32];
};

uint64_t clock_now_ns(void);
uint64_t clock_unix_ns(void);
int64_t clock_unix_ms(void);
/* By the steady clock. A signal may end it early. */
void clock_sleep_until(uint64_t wake_ns);

/* "2026-01-02T03:04:05.678Z" */
struct time_text time_text(int64_t unix_ms);
/* For people, rounded up to its smaller unit: "45 seconds", "3 minutes", "2 hours 5 minutes". */
struct time_text time_left_text(int64_t ms);
