#include "games/common/probe.h"

enum probe_result probe_step(struct probe *probe, struct writer *question)
{
    if (probe->asked >= probe->format->tries)
        return PROBE_SILENT;
    probe->asked++;
    probe->wait_ns = probe->format->interval_ns;
    probe->format->write(question, probe->token);
    return PROBE_PENDING;
}

bool probe_is_answer(const struct probe *probe, const uint8_t *data, size_t len)
{
    return probe->format && probe->format->recognises(data, len, probe->token);
}
