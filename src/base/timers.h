/* Deadlines in a heap. A timer lives inside whatever it is for; a zeroed one is not set. */
#pragma once

#include "base/common.h"

struct timer {
    size_t slot;                       /* One more than its place in the heap, or 0. */
    void (*fire)(struct timer *timer); /* For whoever takes it when it is due. */
};

struct timer_entry {
    uint64_t due_ns;
    struct timer *timer;
};

/* Start it zeroed. */
struct timers {
    struct timer_entry *heap;
    size_t count;
    size_t capacity;
};

void timers_fini(struct timers *timers);
/* Makes room for this many timers in all, so that setting one cannot fail. */
bool timers_reserve(struct timers *timers, size_t count);

/* Sets or moves a timer; NEVER cancels it. */
void timers_set(struct timers *timers, struct timer *timer, uint64_t due_ns);
/* NEVER if it is not set. */
uint64_t timers_due(const struct timers *timers, const struct timer *timer);
uint64_t timers_deadline(const struct timers *timers);
/* Cancels and returns the earliest timer that is due, or returns NULL. */
struct timer *timers_take(struct timers *timers, uint64_t now_ns);
