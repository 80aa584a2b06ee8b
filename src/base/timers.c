#include "base/timers.h"

#include "base/array.h"

#include <assert.h>
#include <stdlib.h>

/* Four entries fill a cache line, and the heap is half as deep as a binary one. */
enum { CHILDREN = 4 };

void timers_fini(struct timers *timers)
{
    free(timers->heap);
    *timers = (struct timers){ 0 };
}

bool timers_reserve(struct timers *timers, size_t count)
{
    return ARRAY_RESERVE(timers->heap, timers->capacity, count);
}

static void place(struct timers *timers, size_t index, struct timer_entry entry)
{
    timers->heap[index] = entry;
    entry.timer->slot = index + 1;
}

/* Moves the hole at index up or down to where entry belongs, and fills it. */
static void settle(struct timers *timers, size_t index, struct timer_entry entry)
{
    const struct timer_entry *heap = timers->heap;

    while (index > 0 && entry.due_ns < heap[(index - 1) / CHILDREN].due_ns) {
        place(timers, index, heap[(index - 1) / CHILDREN]);
        index = (index - 1) / CHILDREN;
    }
    for (size_t first; (first = index * CHILDREN + 1) < timers->count;) {
        size_t earliest = first;

        for (size_t child = first + 1; child < MIN(first + CHILDREN, timers->count); child++)
            if (heap[child].due_ns < heap[earliest].due_ns)
                earliest = child;
        if (heap[earliest].due_ns >= entry.due_ns)
            break;
        place(timers, index, heap[earliest]);
        index = earliest;
    }
    place(timers, index, entry);
}

static void cancel(struct timers *timers, struct timer *timer)
{
    size_t index = timer->slot - 1;

    timer->slot = 0;
    if (index < --timers->count)
        settle(timers, index, timers->heap[timers->count]);
}

void timers_set(struct timers *timers, struct timer *timer, uint64_t due_ns)
{
    if (due_ns == NEVER) {
        if (timer->slot)
            cancel(timers, timer);
        return;
    }
    if (!timer->slot) {
        assert(timers->count < timers->capacity);
        timer->slot = ++timers->count;
    }
    settle(timers, timer->slot - 1, (struct timer_entry){ due_ns, timer });
}

uint64_t timers_due(const struct timers *timers, const struct timer *timer)
{
    return timer->slot ? timers->heap[timer->slot - 1].due_ns : NEVER;
}

uint64_t timers_deadline(const struct timers *timers)
{
    return timers->count ? timers->heap[0].due_ns : NEVER;
}

struct timer *timers_take(struct timers *timers, uint64_t now_ns)
{
    struct timer *timer;

    if (timers->count == 0 || timers->heap[0].due_ns > now_ns)
        return NULL;
    timer = timers->heap[0].timer;
    cancel(timers, timer);
    return timer;
}
