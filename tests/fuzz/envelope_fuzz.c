/* An envelope that is accepted is written back the same, and survives a trip as an address. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "envelope.h"

static void check(const uint8_t *data, size_t size, enum envelope_kind kind)
{
    struct midlane_endpoint endpoint;
    struct midlane_endpoint back;
    union socket_address address;
    uint8_t written[ENVELOPE_SIZE];
    socklen_t len;

    if (!midlane_envelope_read(data, size, kind, &endpoint))
        return;
    midlane_envelope_write(written, kind, &endpoint);
    if (memcmp(written, data, sizeof written) != 0)
        abort();
    len = midlane_endpoint_to_address(
        &endpoint, midlane_endpoint_is_ipv4(&endpoint) ? AF_INET : AF_INET6, &address);
    if (!midlane_endpoint_from_address(&back, &address, len) ||
        !midlane_endpoint_equal(&back, &endpoint))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check(data, size, ENVELOPE_TO);
    check(data, size, ENVELOPE_FROM);
    return 0;
}
