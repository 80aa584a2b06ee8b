/* A trace that is accepted delivers in order, and nothing before it arrives. */
#include "fuzz.h"

#include "base/random.h"
#include "netem/trace.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct trace *trace = trace_parse("fuzz", (const char *)data, size, &err);
    struct trace_cursor cursor = { 0 };
    uint64_t seed = size;
    uint64_t now_ns = 0;
    uint64_t last_ns = 0;

    for (int i = 0; trace && i < 32; i++) {
        uint64_t left_ns = trace_send(trace, &cursor, random_next(&seed) % 4000, now_ns);

        if (left_ns < now_ns || left_ns < last_ns)
            abort();
        last_ns = left_ns;
        now_ns += random_next(&seed) % 40 * (NS_PER_MS / 2);
    }
    trace_free(trace);
    return 0;
}
