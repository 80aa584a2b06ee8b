#include "model/access_spans.h"

#include "base/range_set.h"

#include <string.h>

/* A place in one of the sets that a list is made of. */
struct cursor {
    const struct range_set *set;
    enum access_kind kind;
    size_t index;
    bool has_span;
    struct span span;
};

struct walk {
    bool closed;
    size_t count;
    struct cursor cursors[ACCESS_KINDS * (LIST_FILES_MAX + 1)];
};

static bool is_below(const struct ip *a, const struct ip *b)
{
    return memcmp(a, b, sizeof *a) < 0;
}

static struct ip ip_after(struct ip ip)
{
    for (size_t i = sizeof ip.bytes; i-- > 0 && ++ip.bytes[i] == 0;)
        continue;
    return ip;
}

static struct ip ip_before(struct ip ip)
{
    for (size_t i = sizeof ip.bytes; i-- > 0 && ip.bytes[i]-- == 0;)
        continue;
    return ip;
}

static void add_cursor(struct walk *walk, const struct range_set *set, enum access_kind kind)
{
    struct cursor *cursor = &walk->cursors[walk->count++];

    *cursor = (struct cursor){ .set = set, .kind = kind };
    cursor->has_span = range_set_at(set, 0, &cursor->span);
}

/* Moves it to the first span of this family that does not end below `at`, if there is one. */
static bool advance(struct cursor *cursor, const struct ip *at, bool v4)
{
    while (cursor->has_span) {
        bool is_v4 = ip_is_v4(&cursor->span.first);

        if (v4 && !is_v4)
            return false;
        if (v4 == is_v4 && !is_below(&cursor->span.last, at))
            return true;
        cursor->has_span = range_set_at(cursor->set, ++cursor->index, &cursor->span);
    }
    return false;
}

/* Whether the span's first address is refused. Cuts the span short where any list changes. */
static bool judge(struct walk *walk, struct span *span, bool v4)
{
    bool listed[ACCESS_KINDS] = { false };

    for (struct cursor *each = walk->cursors; each < walk->cursors + walk->count; each++) {
        struct ip last;
        bool inside;

        if (!advance(each, &span->first, v4))
            continue;
        inside = !is_below(&span->first, &each->span.first);
        last = inside ? each->span.last : ip_before(each->span.first);
        listed[each->kind] |= inside;
        if (is_below(&last, &span->last))
            span->last = last;
    }
    return (walk->closed && !listed[ACCESS_ALLOW]) ||
           (listed[ACCESS_DENY] && !listed[ACCESS_EXEMPT]);
}

static void walk_family(struct walk *walk, struct span rest, span_visit *visit, void *arg)
{
    bool v4 = ip_is_v4(&rest.first);
    bool pending = false;
    struct span joined;
    struct span part;

    do {
        bool refused;

        part = rest;
        refused = judge(walk, &part, v4);
        if (refused)
            joined = (struct span){ pending ? joined.first : part.first, part.last };
        else if (pending)
            visit(arg, &joined);
        pending = refused;
        rest.first = ip_after(part.last);
    } while (!ip_equal(&part.last, &rest.last));
    if (pending)
        visit(arg, &joined);
}

void access_each_refused(const struct access_policy *access, span_visit *visit, void *arg)
{
    struct walk walk = { .closed = access_is_closed(access) };
    const struct ip zero = { 0 };

    for (enum access_kind kind = 0; kind < ACCESS_KINDS; kind++) {
        const struct access_list *list = &access->lists[kind];

        if (list->written)
            add_cursor(&walk, list->written->set, kind);
        for (size_t i = 0; list->files && i < list->files->count; i++)
            add_cursor(&walk, list->files->files[i].set, kind);
    }
    walk_family(&walk, (struct span){ ip_from_v4(0), ip_from_v4(UINT32_MAX) }, visit, arg);
    walk_family(&walk, (struct span){ zero, ip_before(zero) }, visit, arg);
}

bool access_is_open(const struct access_policy *access)
{
    const struct access_list *deny = &access->lists[ACCESS_DENY];

    return !access_is_closed(access) && !deny->written && !deny->files;
}

bool access_shares_lists(const struct access_policy *a, const struct access_policy *b)
{
    for (size_t kind = 0; kind < ACCESS_KINDS; kind++)
        if (a->lists[kind].written != b->lists[kind].written ||
            a->lists[kind].files != b->lists[kind].files)
            return false;
    return true;
}
