#include "model/access.h"

#include "base/range_set.h"

const char *access_kind_name(enum access_kind kind)
{
    static const char *const names[ACCESS_KINDS] = { "allow", "deny", "exempt" };

    return names[kind];
}

size_t access_entries(const struct access_policy *access, enum access_kind kind)
{
    const struct access_list *list = &access->lists[kind];
    size_t count = list->written ? list->written->count : 0;

    for (size_t i = 0; list->files && i < list->files->count; i++)
        count += range_set_added(list->files->files[i].set);
    return count;
}

static bool is_listed(const struct access_list *list, const struct ip *ip)
{
    for (size_t i = 0; list->files && i < list->files->count; i++)
        if (range_set_contains(list->files->files[i].set, ip))
            return true;
    return list->written && range_set_contains(list->written->set, ip);
}

bool access_is_closed(const struct access_policy *access)
{
    return access->lists[ACCESS_ALLOW].written || access->lists[ACCESS_ALLOW].files;
}

bool access_allows(const struct access_policy *access, const struct ip *ip)
{
    const struct access_list *lists = access->lists;

    if (access_is_closed(access) && !is_listed(&lists[ACCESS_ALLOW], ip))
        return false;
    return !is_listed(&lists[ACCESS_DENY], ip) || is_listed(&lists[ACCESS_EXEMPT], ip);
}
