/* An id Tech 3 player and server. What follows a packet's header is noise, as it is to a proxy. */
#include "base/random.h"
#include "games/idtech3/packet.h"
#include "peers/dialect.h"

enum { COMMAND_BYTES_MIN = 15, COMMAND_BYTES_MAX = 40 };
enum { SNAPSHOT_BYTES_MIN = 12, SNAPSHOT_BYTES_MAX = 400 };
enum { CHALLENGE = 1479431159 };

struct player {
    uint16_t qport;
    uint32_t sequence;
    uint64_t sent_unix_ns;
};

static void write_noise(struct writer *out, uint64_t dice, size_t least, size_t most)
{
    static uint64_t noise[SNAPSHOT_BYTES_MAX / sizeof(uint64_t)];

    if (!noise[0])
        for (size_t i = 0; i < ARRAY_LEN(noise); i++)
            noise[i] = random_mix(1, i);
    writer_bytes(out, noise, least + dice % (most - least + 1));
}

static void greet(void *state, uint32_t number, struct writer *out)
{
    struct player *player = state;

    player->qport = (uint16_t)(number + 1);
    writer_text(out, OOB_MARKER "getchallenge");
}

static void request(void *state, uint64_t unix_ns, struct writer *out)
{
    struct player *player = state;

    writer_le32(out, ++player->sequence);
    writer_u8(out, (uint8_t)player->qport);
    writer_u8(out, (uint8_t)(player->qport >> 8));
    write_noise(out, random_mix(player->qport, player->sequence), COMMAND_BYTES_MIN,
                COMMAND_BYTES_MAX);
    player->sent_unix_ns = unix_ns;
}

/* Servers read a capitalised connect as plain text. */
static struct hearing hear(void *state, const struct arrival *in, const struct path *back)
{
    const struct player *player = state;

    switch (oob_command(in->data, in->len, NULL)) {
    case OOB_NONE:
        return (struct hearing){ .kind = HEARD_REPLY, .sent_unix_ns = player->sent_unix_ns };
    case OOB_CONNECT_RESPONSE:
        return (struct hearing){ .kind = HEARD_WELCOME };
    case OOB_CHALLENGE_RESPONSE:
        writer_printf(port_draft(back), OOB_MARKER "Connect \"\\challenge\\%d\\qport\\%u\"",
                      CHALLENGE, player->qport);
        break;
    default:
        break;
    }
    return (struct hearing){ HEARD_OTHER };
}

static void answer(void *state, const struct arrival *in, const struct path *back)
{
    struct reader packet = reader_of(in->data, in->len), arguments;
    struct writer *out = port_draft(back);
    struct challenge asked;
    uint32_t sequence;

    (void)state;
    switch (oob_command(in->data, in->len, &arguments)) {
    case OOB_NONE:
        if (!reader_le32(&packet, &sequence))
            break;
        writer_le32(out, sequence);
        write_noise(out, random_mix(in->from.port, sequence), SNAPSHOT_BYTES_MIN,
                    SNAPSHOT_BYTES_MAX);
        break;
    case OOB_GETCHALLENGE:
        writer_printf(out, OOB_MARKER "challengeResponse %d", CHALLENGE);
        break;
    case OOB_CONNECT:
        writer_text(out, OOB_MARKER "connectResponse");
        break;
    case OOB_GETINFO:
        if (oob_challenge(arguments, &asked))
            writer_printf(out, OOB_MARKER "infoResponse\n\\challenge\\%s\\hostname\\bench",
                          asked.text);
        break;
    default:
        break;
    }
}

const struct dialect dialect_idtech3 = {
    .name = "idtech3",
    .state_size = sizeof(struct player),
    .greet = greet,
    .request = request,
    .hear = hear,
    .answer = answer,
};
