/* A header that names a client is written onward so that it reads the same. */
#include "fuzz.h"

#include "transports/server/proxy_header.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader r = reader_of(data, size);
    struct peer peer = { 0 };
    struct peer back;
    uint8_t written[PROXY_HEADER_MAX];
    enum proxy_header header = proxy_header_read(&r, &peer.addr, &peer.local);

    if ((header == PROXY_HEADER_NONE) != (reader_left(&r) == size))
        abort();
    if (header != PROXY_HEADER_CLIENT)
        return 0;
    r = reader_of(written, proxy_header_write(written, &peer));
    if (proxy_header_read(&r, &back.addr, &back.local) != PROXY_HEADER_CLIENT ||
        reader_left(&r) > 0 || !addr_equal(&back.addr, &peer.addr) ||
        !addr_equal(&back.local, &peer.local))
        abort();
    return 0;
}
