/* The input is a datagram, sent each way by a stranger and a player, and as the server's answer. */
#include "fuzz.h"
#include "support/fast_path.h"
#include "support/idtech3.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool starts_with(const struct fake_datagram *datagram, const char *word)
{
    return datagram->len >= OOB_MARKER_LEN + strlen(word) &&
           strncasecmp((const char *)datagram->data + OOB_MARKER_LEN, word, strlen(word)) == 0;
}

static void check_forwarded(const struct fake_datagram *datagram)
{
    if (datagram->len < SEQUENCED_HEADER_LEN)
        abort();
    if (memcmp(datagram->data, OOB_MARKER, OOB_MARKER_LEN) == 0 && !starts_with(datagram, "get") &&
        !starts_with(datagram, "connect") && !starts_with(datagram, "PB_"))
        abort();
}

/* What the kernel would forward, the relay forwards too, and it is never connectionless. */
static void check_classifier(struct fake_host *host, const char *player, enum direction direction,
                             const uint8_t *data, size_t size)
{
    struct fast_path path = fake_fast_path(host, player, direction);

    if (fake_classify(&path, data, size) != FAST_COME_UP &&
        (oob_command(data, size, NULL) != OOB_NONE ||
         fake_deliver(host, player, direction, data, size) != DROP_NONE))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const clients[] = { "192.0.2.1:1", "192.0.2.2:1", Q3_MASTER };
    struct fake_host *host = q3_start(q3_spec(), 1);
    const struct fake_datagram *datagram;

    if (!idtech3_name_of(UP, data, size))
        abort();
    q3_join(host, clients[0], 7);
    check_classifier(host, clients[0], UP, data, size);
    check_classifier(host, clients[0], DOWN, data, size);
    for (size_t i = 0; i < ARRAY_LEN(clients); i++) {
        fake_deliver(host, clients[i], UP, data, size);
        fake_deliver(host, clients[i], DOWN, data, size);
    }
    q3_say(host, clients[0], UP, "getstatus x");
    fake_answer(host, data, size);
    fake_advance(host, NS_PER_S);
    while ((datagram = fake_take(host, FAKE_UP)))
        check_forwarded(datagram);
    fake_host_free(host);
    return 0;
}
