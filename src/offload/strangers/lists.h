/* The kernel's copies of whom routes refuse. Routes that share their lists share a copy. */
#pragma once

#include "model/route_spec.h"
#include "offload/kernel/screen_maps.h"

/* For the control thread. A zeroed one is empty. */
struct list_copies {
    struct list_copy {
        struct route_spec *spec; /* Keeps the lists alive, by which the copy is known. */
        size_t users;
    } places[SCREENS_MAX];
};

enum { NO_LIST = SCREENS_MAX };

/* Sets *place, to NO_LIST if the route refuses nobody. On failure errno is set. */
bool list_copies_take(struct list_copies *copies, struct screen_maps *maps, struct route_spec *spec,
                      uint32_t *place);
/* Accepts NO_LIST. */
void list_copies_return(struct list_copies *copies, struct screen_maps *maps, uint32_t place);
