#include "support/idtech3.h"

#include "config/defaults.h"
#include "games/idtech3/idtech3.h"
#include "games/idtech3/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct route_spec *q3_spec(void)
{
    struct route_spec *spec = route_spec_new(&idtech3_game);
    struct error err;

    if (!spec || !endpoint_parse("10.0.0.2:27960", &spec->server, &err) ||
        !endpoint_parse(Q3_MASTER, &idtech3_settings_of(spec)->masters[0], &err))
        abort();
    idtech3_settings_of(spec)->default_masters = false;
    idtech3_settings_of(spec)->master_count = 1;
    return spec;
}

struct fake_host *q3_start(struct route_spec *spec, uint64_t rtt_ms)
{
    struct fake_host *host = fake_host_new(spec);

    fake_advance(host, rtt_ms * NS_PER_MS);
    if (!q3_serve(host, Q3_INFO))
        abort();
    fake_drain(host, FAKE_PUBLIC);
    return host;
}

int q3_setup(void **state)
{
    *state = q3_start(q3_spec(), 40);
    return 0;
}

int q3_teardown(void **state)
{
    fake_host_free(*state);
    return 0;
}

enum drop q3_say(struct fake_host *host, const char *client, enum direction direction,
                 const char *format, ...)
{
    char text[4096] = OOB_MARKER;
    va_list args;

    va_start(args, format);
    vsnprintf(text + OOB_MARKER_LEN, sizeof text - OOB_MARKER_LEN, format, args);
    va_end(args);
    return fake_deliver(host, client, direction, text, strlen(text));
}

enum drop q3_play(struct fake_host *host, const char *client, enum direction direction,
                  uint16_t qport)
{
    uint8_t data[] = { 1, 0, 0, 0, (uint8_t)qport, (uint8_t)(qport >> 8), 0xaa };

    return fake_deliver(host, client, direction, data, sizeof data);
}

enum drop q3_join(struct fake_host *host, const char *client, uint16_t qport)
{
    enum drop fate = q3_say(host, client, UP, "getchallenge");

    if (fate != DROP_NONE)
        return fate;
    q3_say(host, client, DOWN, "challengeResponse 77");
    fate = q3_say(host, client, UP, "Connect \"\\challenge\\77\\qport\\%u\\password\\hunter2\"",
                  qport);
    if (fate == DROP_NONE)
        q3_say(host, client, DOWN, "connectResponse");
    return fate;
}

const char *q3_take(struct fake_host *host, enum fake_exit exit)
{
    static char text[OOB_MAX];
    const struct fake_datagram *datagram = fake_take(host, exit);

    if (!datagram)
        return "";
    snprintf(text, sizeof text, "%.*s", (int)datagram->len - OOB_MARKER_LEN,
             datagram->data + OOB_MARKER_LEN);
    return text;
}

bool q3_serve(struct fake_host *host, const char *body)
{
    char kind[8];
    char challenge[CHALLENGE_MAX + 1];
    char text[OOB_MAX];

    if (sscanf(q3_take(host, FAKE_ASKED), "get%7s %64s", kind, challenge) != 2)
        return false;
    snprintf(text, sizeof text, OOB_MARKER "%sResponse\n\\challenge\\%s%s", kind, challenge, body);
    fake_answer(host, text, strlen(text));
    fake_advance(host, 0);
    return true;
}
