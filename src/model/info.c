#include "model/info.h"

#include "base/array.h"

#include <stdlib.h>

const char *health_name(enum health health)
{
    return health == HEALTH_UP ? "up" : health == HEALTH_DOWN ? "down" : "unknown";
}

const char *ability_name(unsigned bit)
{
    static const char *const names[] = { "move",     "mute",  "names",      "disconnect",
                                         "messages", "probe", "destination" };

    _Static_assert(ABILITY_DESTINATION == 1 << (ARRAY_LEN(names) - 1), "each has a name");
    return bit < ARRAY_LEN(names) ? names[bit] : NULL;
}

struct session_info *session_list_add(struct session_list *list)
{
    if (!ARRAY_RESERVE(list->items, list->capacity, list->count + 1))
        return NULL;
    list->items[list->count] = (struct session_info){ 0 };
    return &list->items[list->count++];
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t left = ((const struct session_info *)a)->id;
    uint64_t right = ((const struct session_info *)b)->id;

    return (left > right) - (left < right);
}

void session_list_sort(struct session_list *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_ids);
}

void session_list_fini(struct session_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        link_spec_unref(list->items[i].netem[UP]);
        link_spec_unref(list->items[i].netem[DOWN]);
    }
    free(list->items);
    *list = (struct session_list){ 0 };
}

void route_info_fini(struct route_info *info)
{
    route_spec_unref(info->spec);
    link_spec_unref(info->netem[UP]);
    link_spec_unref(info->netem[DOWN]);
    info->spec = NULL;
    info->netem[UP] = info->netem[DOWN] = NULL;
}
