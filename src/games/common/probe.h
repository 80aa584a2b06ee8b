/* Asking a server a few times whether it is up. The caller has the socket and the timer. */
#pragma once

#include "base/writer.h"

enum probe_result {
    PROBE_PENDING,
    PROBE_ANSWERED,
    PROBE_BUSY, /* Up, by other signs. */
    PROBE_SILENT,
    PROBE_OVERHEARD, /* With no probe under way, a server not known to be up has answered. */
};

/* It needs no route, so it serves for any server. */
struct probe_format {
    unsigned tries;
    uint64_t interval_ns;
    void (*write)(struct writer *w, uint32_t token);
    bool (*recognises)(const uint8_t *data, size_t len, uint32_t token);
};

/* How to ask, for a caller with a pace of its own. */
struct probe_terms {
    unsigned tries;
    uint64_t interval_ns;
    const uint8_t *question;
    size_t question_len; /* 0 for the format's question. */
};

/* To begin one, set the first two and zero the rest. */
struct probe {
    const struct probe_format *format; /* NULL while none is under way. */
    uint32_t token;                    /* Random. */
    uint64_t asked;
    uint64_t wait_ns; /* Until the next step; 0 before the first. */
};

/*
 * Writes the next question and is PROBE_PENDING, or is PROBE_SILENT when the tries are spent.
 * `terms` is NULL for the format's own.
 */
enum probe_result probe_step(struct probe *probe, const struct probe_terms *terms,
                             struct writer *question);
bool probe_is_answer(const struct probe *probe, const uint8_t *data, size_t len);
