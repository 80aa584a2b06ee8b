#include "games/common/probe.h"

enum probe_result probe_step(struct probe *probe, const struct probe_terms *terms,
                             struct writer *question)
{
    if (probe->asked >= (terms ? terms->tries : probe->format->tries))
        return PROBE_SILENT;
    probe->asked++;
    probe->wait_ns = terms ? terms->interval_ns : probe->format->interval_ns;
    if (terms && terms->question_len)
        writer_bytes(question, terms->question, terms->question_len);
    else
        probe->format->write(question, probe->token);
    return PROBE_PENDING;
}

bool probe_is_answer(const struct probe *probe, const uint8_t *data, size_t len)
{
    return probe->format && probe->format->recognises(data, len, probe->token);
}
