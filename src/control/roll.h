/* The other instances that take questions, going by their notices. For the control thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ROLL_MAX = 256 };

struct roll_entry {
    uint64_t run; /* 0 for a free place. */
    uint64_t heard_ns;
    bool late; /* It left a question open, and is not waited for until it is heard again. */
};

/* Zeroed for none. An instance keeps its place while it is on it. */
struct roll {
    struct roll_entry entries[ROLL_MAX];
};

/* The place of this run, or ROLL_MAX. */
size_t roll_find(const struct roll *roll, uint64_t run);
/* Whether the instance is new to it. A full roll takes none. */
bool roll_hear(struct roll *roll, uint64_t run, uint64_t now_ns);
/* The place of one that has not been heard for long, or ROLL_MAX. */
size_t roll_find_lapsed(const struct roll *roll, uint64_t now_ns);
