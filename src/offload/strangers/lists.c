#include "offload/strangers/lists.h"

#include "model/access_spans.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

/* A first pass, with no words to write to, only counts. */
struct list_writer {
    __u64 *words;
    size_t count;
    size_t spans[FAMILIES];
};

static void write_word(struct list_writer *w, uint64_t word)
{
    if (w->words)
        w->words[w->count] = word;
    w->count++;
}

static void write_span(void *arg, const struct span *span)
{
    struct list_writer *w = arg;
    bool v4 = ip_is_v4(&span->first) && ip_is_v4(&span->last);
    uint64_t halves[LIST_V6_WORDS];

    memcpy(halves, span, sizeof halves);
    w->spans[v4 ? FAMILY_V4 : FAMILY_V6]++;
    if (v4)
        write_word(w, be64toh(halves[1]) << 32 | (uint32_t)be64toh(halves[3]));
    for (size_t i = 0; !v4 && i < LIST_V6_WORDS; i++)
        write_word(w, be64toh(halves[i]));
}

static bool copy_list(struct screen_maps *maps, const struct access_policy *access, uint32_t place)
{
    struct list_writer w = { .count = LIST_HEADER_WORDS };
    struct kernel_list list;

    access_each_refused(access, write_span, &w);
    errno = E2BIG;
    if (MAX(w.spans[FAMILY_V4], w.spans[FAMILY_V6]) > (size_t)1 << LIST_SEARCH_STEPS ||
        !kernel_list_open(&list, w.count))
        return false;
    list.words[0] = w.spans[FAMILY_V4];
    list.words[1] = w.spans[FAMILY_V6];
    access_each_refused(access, write_span, &(struct list_writer){ list.words, LIST_HEADER_WORDS });
    return screen_maps_put_list(maps, place, &list);
}

bool list_copies_take(struct list_copies *copies, struct screen_maps *maps, struct route_spec *spec,
                      uint32_t *place)
{
    uint32_t vacant = NO_LIST;

    *place = NO_LIST;
    if (access_is_open(&spec->access))
        return true;
    for (uint32_t i = 0; i < SCREENS_MAX; i++) {
        struct list_copy *copy = &copies->places[i];

        if (copy->users == 0) {
            vacant = MIN(vacant, i);
        } else if (access_shares_lists(&copy->spec->access, &spec->access)) {
            copy->users++;
            *place = i;
            return true;
        }
    }
    errno = ENOSPC;
    if (vacant == NO_LIST || !copy_list(maps, &spec->access, vacant))
        return false;
    copies->places[vacant] = (struct list_copy){ route_spec_ref(spec), 1 };
    *place = vacant;
    return true;
}

void list_copies_return(struct list_copies *copies, struct screen_maps *maps, uint32_t place)
{
    if (place == NO_LIST || --copies->places[place].users > 0)
        return;
    screen_maps_remove_list(maps, place);
    route_spec_unref(copies->places[place].spec);
    copies->places[place].spec = NULL;
}
