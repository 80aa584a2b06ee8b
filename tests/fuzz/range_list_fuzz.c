/* The set of an accepted list holds the ends of every line, and their neighbours only if listed. */
#include "fuzz.h"

#include "base/range_set.h"
#include "config/access_lists.h"

#include <stdlib.h>

enum { SPANS_MAX = 256 };

struct spans {
    struct span items[SPANS_MAX];
    size_t count;
};

static bool keep_span(void *arg, char *entry, struct error *err)
{
    struct spans *spans = arg;

    return spans->count < SPANS_MAX && span_parse(entry, &spans->items[spans->count++], err);
}

static void check_around(const struct range_set *set, const struct spans *spans, struct ip ip)
{
    ip.bytes[sizeof ip.bytes - 1]--;
    for (int step = 0; step < 3; step++, ip.bytes[sizeof ip.bytes - 1]++) {
        bool listed = false;

        for (size_t i = 0; i < spans->count; i++)
            listed |= span_contains(&spans->items[i], &ip);
        if (range_set_contains(set, &ip) != listed)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct list_format plain = { range_list_format.comment_marks, keep_span };
    struct range_set *set = range_set_new();
    struct spans spans = { 0 };
    struct error err = { "" };

    if (set && list_file_parse("f", data, size, &range_list_format, set, &err) &&
        range_set_seal(set) && list_file_parse("f", data, size, &plain, &spans, &err)) {
        for (size_t i = 0; i < spans.count; i++) {
            check_around(set, &spans, spans.items[i].first);
            check_around(set, &spans, spans.items[i].last);
        }
    }
    range_set_unref(set);
    return 0;
}
