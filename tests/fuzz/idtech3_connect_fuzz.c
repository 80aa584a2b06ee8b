/* The input is a connect datagram, and also the coded part of one. */
#include "fuzz.h"
#include "games/idtech3/connect.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t decoded[1024];
    struct writer w = writer_of(decoded, sizeof decoded);
    uint16_t qport;

    connect_decode(reader_of(data, size), &w);
    /* Every symbol takes at least one bit. */
    if (w.full || w.len > 8 * size)
        abort();
    if (!connect_qport(data, size, &qport) && qport != 0)
        abort();
    return 0;
}
