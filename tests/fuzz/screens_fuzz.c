/* The input is a byte that chooses the route and the sender's standing, and then a datagram. */
#include "fuzz.h"

#include "support/screens.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0)
        screens_compare(data[0], data + 1, size - 1);
    return 0;
}
