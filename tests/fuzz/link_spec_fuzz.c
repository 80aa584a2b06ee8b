/*
 * A spec that is accepted, in keys or in tc's words, is written back to the same spec, and its link
 * keeps its accounts.
 */
#include "fuzz.h"

#include "support/links.h"

#include <stdlib.h>
#include <string.h>

static void check_link(struct link_spec *spec)
{
    static const uint8_t data[2000];
    struct link_budget budget = { .max = 20000 };
    struct link *link = link_new(spec, 1, 0, &budget);
    uint64_t last_due_ns = 0;
    size_t queued = 0;

    for (uint64_t number = 1; number <= 24; number++) {
        struct link_datagram datagram = { data, number * 997 % sizeof data, number, 0 };
        struct link_outcome outcome = link_offer(link, &datagram, number * number * NS_PER_MS);

        queued += outcome.fate == LINK_QUEUED ? 1U + outcome.duplicated : 0;
    }
    for (struct packet *packet; (packet = link_take(link, NEVER)); queued--) {
        if (packet->due_ns < packet->offered_ns || packet->due_ns < last_due_ns)
            abort();
        last_due_ns = packet->due_ns;
        free(packet);
    }
    if (queued != 0 || budget.held != 0)
        abort();
    link_free(link);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct link_spec_files files = test_trace_files("0\n3\n3\n10\n");
    char *text = strndup((const char *)data, size);
    struct link_spec *spec;
    struct link_spec *again;
    struct error err;

    if (link_spec_parse(text, &files, &spec, &err)) {
        if (!link_spec_parse(link_spec_text(spec), &files, &again, &err) ||
            !link_spec_equal(spec, again) ||
            strcmp(link_spec_text(spec), link_spec_text(again)) != 0)
            abort();
        check_link(spec);
        link_spec_unref(again);
        link_spec_unref(spec);
    }
    free(text);
    return 0;
}
