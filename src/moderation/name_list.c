#include "moderation/name_list.h"

#include <string.h>

void name_list_add(struct name_list *list, const char *name)
{
    size_t len = strlen(name);
    size_t used = 0;

    while (list->packed[used])
        used += strlen(list->packed + used) + 1;
    if (used + len + 1 < sizeof list->packed)
        memcpy(list->packed + used, name, len + 1);
}

void name_list_add_all(struct name_list *list, const struct name_list *more)
{
    for (const char *name = NULL; (name = name_list_next(more, name));)
        name_list_add(list, name);
}

const char *name_list_next(const struct name_list *list, const char *after)
{
    const char *name = after ? after + strlen(after) + 1 : list->packed;

    return *name ? name : NULL;
}
