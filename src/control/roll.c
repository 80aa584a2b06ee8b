#include "control/roll.h"

#include "base/clock.h"

#define LAPSES_AFTER_NS (30 * NS_PER_S)

size_t roll_find(const struct roll *roll, uint64_t run)
{
    size_t place = 0;

    while (place < ROLL_MAX && roll->entries[place].run != run)
        place++;
    return place;
}

bool roll_hear(struct roll *roll, uint64_t run, uint64_t now_ns)
{
    size_t known = roll_find(roll, run);
    size_t place = known < ROLL_MAX ? known : roll_find(roll, 0);

    if (place < ROLL_MAX)
        roll->entries[place] = (struct roll_entry){ run, now_ns };
    return place != known;
}

size_t roll_find_lapsed(const struct roll *roll, uint64_t now_ns)
{
    for (size_t place = 0; place < ROLL_MAX; place++)
        if (roll->entries[place].run && roll->entries[place].heard_ns + LAPSES_AFTER_NS <= now_ns)
            return place;
    return ROLL_MAX;
}
