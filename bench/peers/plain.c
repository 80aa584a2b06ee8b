#include "peers/dialect.h"

#include "base/random.h"

#include <string.h>

enum { PLAIN_BYTES = 100, MIXED_BYTES_MIN = 40, MIXED_BYTES_MAX = 160 };

struct note {
    uint64_t sent_unix_ns; /* 0 in a greeting. */
    uint64_t arrived_unix_ns;
    uint32_t client;
    uint32_t len;
};

struct plain_client {
    uint32_t number;
    uint32_t requests;
};

static void write_note(struct writer *out, const struct note *note)
{
    static const uint8_t padding[MIXED_BYTES_MAX];

    writer_bytes(out, note, sizeof(*note));
    writer_bytes(out, padding, note->len - sizeof(*note));
}

static bool read_note(const struct arrival *in, struct note *note)
{
    if (in->len < sizeof(*note) || in->len > MIXED_BYTES_MAX)
        return false;
    memcpy(note, in->data, sizeof(*note));
    return in->len == note->len;
}

static void request(void *state, uint64_t unix_ns, struct writer *out)
{
    const struct plain_client *client = state;

    write_note(out, &(struct note){
                        .sent_unix_ns = unix_ns, .client = client->number, .len = PLAIN_BYTES });
}

static void request_mixed(void *state, uint64_t unix_ns, struct writer *out)
{
    struct plain_client *client = state;
    uint64_t draw = random_mix(client->number, client->requests++);
    uint32_t len = MIXED_BYTES_MIN + (uint32_t)(draw % (MIXED_BYTES_MAX - MIXED_BYTES_MIN + 1));

    write_note(out,
               &(struct note){ .sent_unix_ns = unix_ns, .client = client->number, .len = len });
}

static void greet(void *state, uint32_t number, struct writer *out)
{
    struct plain_client *client = state;

    client->number = number;
    request(client, 0, out);
}

/* A reply that is cut short, or reaches the wrong client, counts as lost. */
static struct hearing hear(void *state, const struct arrival *in, const struct path *back)
{
    const struct plain_client *client = state;
    struct note note;

    (void)back;
    if (!read_note(in, &note) || note.client != client->number)
        return (struct hearing){ HEARD_OTHER };
    return (struct hearing){
        .kind = note.sent_unix_ns ? HEARD_REPLY : HEARD_WELCOME,
        .sent_unix_ns = note.sent_unix_ns,
        .arrived_unix_ns = note.arrived_unix_ns,
    };
}

static void answer(void *state, const struct arrival *in, const struct path *back)
{
    struct note note;

    (void)state;
    if (!read_note(in, &note))
        return;
    note.arrived_unix_ns = in->unix_ns;
    write_note(port_draft(back), &note);
}

const struct dialect dialect_plain = {
    .name = "plain",
    .state_size = sizeof(struct plain_client),
    .greet = greet,
    .request = request,
    .hear = hear,
    .answer = answer,
};

const struct dialect dialect_stamped = {
    .name = "stamped",
    .state_size = sizeof(struct plain_client),
    .server_options = PORT_STAMPS,
    .greet = greet,
    .request = request,
    .hear = hear,
    .answer = answer,
};

const struct dialect dialect_mixed = {
    .name = "mixed",
    .state_size = sizeof(struct plain_client),
    .greet = greet,
    .request = request_mixed,
    .hear = hear,
    .answer = answer,
};
