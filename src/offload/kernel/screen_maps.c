#include "offload/kernel/screen_maps.h"

#include "base/file.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define STATES_BYTES (SCREENS_MAX * sizeof(struct screen_state))
#define FILTER_BYTES (FILTER_WORDS * sizeof(__u64))

static void *map_memory(int fd, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

bool screen_maps_open(struct screen_maps *maps, const struct bpf_object *object, struct error *err)
{
    *maps = (struct screen_maps){
        .states = map_memory(bpf_object__find_map_fd_by_name(object, "screens"), STATES_BYTES),
        .filter = map_memory(bpf_object__find_map_fd_by_name(object, "clients"), FILTER_BYTES),
        .doors = bpf_object__find_map_fd_by_name(object, "doors"),
        .bans = bpf_object__find_map_fd_by_name(object, "bans"),
        .lists = bpf_object__find_map_fd_by_name(object, "lists"),
    };
    return (maps->states && maps->filter) || error_errno(err, "cannot map its tables");
}

void screen_maps_close(struct screen_maps *maps)
{
    if (maps->states)
        munmap((void *)maps->states, STATES_BYTES);
    if (maps->filter)
        munmap((void *)maps->filter, FILTER_BYTES);
}

bool screen_maps_put_door(struct screen_maps *maps, const struct flow_key *door, __u32 screen)
{
    return bpf_map_update_elem(maps->doors, door, &screen, BPF_ANY) == 0;
}

void screen_maps_remove_door(struct screen_maps *maps, const struct flow_key *door)
{
    bpf_map_delete_elem(maps->doors, door);
}

bool screen_maps_put_ban(struct screen_maps *maps, const struct ban_key *key, __u64 until_ms)
{
    return bpf_map_update_elem(maps->bans, key, &until_ms, BPF_ANY) == 0;
}

void screen_maps_remove_ban(struct screen_maps *maps, const struct ban_key *key)
{
    bpf_map_delete_elem(maps->bans, key);
}

static void close_list(struct kernel_list *list)
{
    int cause = errno;

    if (list->words)
        munmap(list->words, list->count * sizeof *list->words);
    fd_close(&list->fd);
    errno = cause;
}

bool kernel_list_open(struct kernel_list *list, size_t count)
{
    struct bpf_map_create_opts options;

    /* libbpf wants the padding zeroed too. */
    memset(&options, 0, sizeof options);
    options.sz = sizeof options;
    options.map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP;
    *list = (struct kernel_list){ .fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "refused", sizeof(__u32),
                                                       sizeof(__u64), (__u32)count, &options),
                                  .count = count };
    if (list->fd >= 0)
        list->words = map_memory(list->fd, count * sizeof *list->words);
    if (!list->words)
        close_list(list);
    return list->words != NULL;
}

bool screen_maps_put_list(struct screen_maps *maps, __u32 place, struct kernel_list *list)
{
    bool ok = bpf_map_update_elem(maps->lists, &place, &list->fd, BPF_ANY) == 0;

    close_list(list);
    return ok;
}

void screen_maps_remove_list(struct screen_maps *maps, __u32 place)
{
    bpf_map_delete_elem(maps->lists, &place);
}
