/* The kernel program's tables about strangers. */
#pragma once

#include "base/error.h"
#include "offload/kernel/strangers.h"

struct bpf_object;

struct screen_maps {
    volatile struct screen_state *states; /* SCREENS_MAX of them. */
    _Atomic __u64 *filter;                /* FILTER_WORDS of them. */
    int doors;
    int bans;
    int lists;
};

/* A list while it is written. */
struct kernel_list {
    int fd;
    __u64 *words;
    size_t count;
};

/* For the forwarder. The descriptors stay the object's. */
bool screen_maps_open(struct screen_maps *maps, const struct bpf_object *object, struct error *err);
void screen_maps_close(struct screen_maps *maps);

/* Those that can fail set errno. */
bool screen_maps_put_door(struct screen_maps *maps, const struct flow_key *door, __u32 screen);
void screen_maps_remove_door(struct screen_maps *maps, const struct flow_key *door);
bool screen_maps_put_ban(struct screen_maps *maps, const struct ban_key *key, __u64 until_ms);
void screen_maps_remove_ban(struct screen_maps *maps, const struct ban_key *key);

/* Room for so many words, all 0. */
bool kernel_list_open(struct kernel_list *list, size_t count);
/* Closes the list, whatever the result. These two wait for the programs that are running. */
bool screen_maps_put_list(struct screen_maps *maps, __u32 place, struct kernel_list *list);
void screen_maps_remove_list(struct screen_maps *maps, __u32 place);
