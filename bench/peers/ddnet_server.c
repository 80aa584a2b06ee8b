#include "base/random.h"
#include "games/ddnet/listing/info.h"
#include "peers/ddnet.h"

enum { TICKS_A_CHAT_LINE = 100, MOVING_MAX = 16, CHARACTER_ITEM = 9, CHARACTER_STILL_FIELDS = 16 };

static const char *const chat_lines[] = {
    "gg",       "wait for me at the next part",         "HELP ME, I am frozen", "nice one :)",
    "go go go", "does anyone know how this part works", "one more try",         "thanks!",
};

static void chat(struct parcel *parcel, int32_t speaker, const char *text)
{
    struct writer *w = parcel_add(parcel, DDNET_SV_CHAT, true);

    WRITE_INTS(w, 0, speaker);
    write_string(w, text);
}

/* A delta as the game makes them: for each moving player, a few small changes and many zeros. */
static void snapshot(struct ddnet_peer *peer, struct parcel *parcel, int32_t tick)
{
    static const int32_t unchanged[CHARACTER_STILL_FIELDS];
    uint8_t bytes[DDNET_BODY_MAX / 4 * 3];
    struct writer delta = writer_of(bytes, sizeof(bytes)), *w;
    uint64_t dice = random_next(&peer->random);
    int32_t moving = (int32_t)(dice % MOVING_MAX) + 1, crc = (int32_t)(dice >> 33);

    WRITE_INTS(&delta, 0, moving, 0);
    for (int32_t id = 0; id < moving; id++) {
        dice = random_next(&peer->random);
        WRITE_INTS(&delta, CHARACTER_ITEM, id, 2, (int32_t)(dice & 31) - 16,
                   (int32_t)(dice >> 8 & 31) - 16, (int32_t)(dice >> 16 & 1023) - 512,
                   (int32_t)(dice >> 32 & 1023) - 512, (int32_t)(dice >> 48 & 127) - 64);
        write_ints(&delta, unchanged, ARRAY_LEN(unchanged));
    }
    w = parcel_add(parcel, DDNET_SNAPSINGLE, false);
    WRITE_INTS(w, tick, 2, crc, (int32_t)delta.len);
    writer_bytes(w, delta.data, delta.len);
}

static void play(struct ddnet_peer *peer, struct reader *input, struct parcel *parcel)
{
    int32_t acked, tick;

    if (!ddnet_read_int(input, &acked) || !ddnet_read_int(input, &tick))
        return;
    WRITE_INTS(parcel_add(parcel, DDNET_INPUTTIMING, false), tick, 11);
    if (((uint32_t)tick + peer->number) % TICKS_A_CHAT_LINE == 0)
        chat(parcel, 1, chat_lines[random_next(&peer->random) % ARRAY_LEN(chat_lines)]);
    snapshot(peer, parcel, tick);
}

static void react(struct ddnet_peer *peer, struct ddnet_message *message, struct parcel *parcel)
{
    struct writer *w;
    const char *text;

    switch (message->kind) {
    case DDNET_INFO:
        w = parcel_add(parcel, DDNET_MAP_CHANGE, true);
        write_string(w, "hub");
        WRITE_INTS(w, 0x6d479340, 597);
        break;
    case DDNET_READY:
        write_string(parcel_add(parcel, DDNET_SV_MOTD, true), SERVER_MOTD);
        parcel_add(parcel, DDNET_CON_READY, true);
        break;
    case DDNET_CL_STARTINFO:
        parcel_add(parcel, DDNET_SV_READYTOENTER, true);
        break;
    case DDNET_ENTERGAME:
        chat(parcel, -1, SERVER_ADVERT);
        chat(parcel, -1, "a player entered and joined the game");
        WRITE_INTS(parcel_add(parcel, DDNET_SNAPEMPTY, false), 2, 2);
        break;
    case DDNET_CL_SAY:
        if ((text = ddnet_message_text(message)))
            chat(parcel, 0, text);
        break;
    case DDNET_INPUT:
        play(peer, &message->fields, parcel);
        break;
    default:
        break;
    }
}

static void write_info(struct writer *out, uint32_t token)
{
    static const char *const fields[] = { "0.6.4", "bench", "hub", "1", "597", "DDraceNetwork",
                                          "0",     "0",     "64",  "0", "64",  "" };
    struct ddnet_info_part part = { .form = DDNET_INFO_EXTENDED,
                                    .token = (int32_t)token,
                                    .head = reader_of("", 0),
                                    .clients = reader_of("", 0) };

    ddnet_info_part_write(out, &part);
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        write_string(out, fields[i]);
}

void ddnet_server_answer(void *state, const struct arrival *in, const struct path *back)
{
    struct ddnet_peer *peer = state;
    struct ddnet_packet packet;
    struct parcel parcel;
    enum ddnet_info_form form;
    uint32_t token;

    if (ddnet_info_query_read(reader_of(in->data, in->len), &form, &token)) {
        if (form == DDNET_INFO_EXTENDED)
            write_info(port_draft(back), token);
        return;
    }
    if (ddnet_shape_of(in->data, in->len) == DDNET_SHAPE_CONNECT) {
        *peer = (struct ddnet_peer){ .number = in->from.port, .random = in->from.port };
        peer->channel.token = (uint32_t)(random_next(&peer->random) >> 33) | 1;
        write_handshake(port_draft(back), DDNET_CONNECTACCEPT, peer->channel.token);
        return;
    }
    if (ddnet_packet_read(&ddnet_wire_06, &packet, in->data, in->len) != DDNET_READ ||
        packet.token != peer->channel.token)
        return;
    parcel_init(&parcel, &peer->channel);
    for (size_t i = 0; i < packet.chunk_count; i++) {
        struct ddnet_message message =
            ddnet_message_of(&ddnet_wire_06, packet.chunks[i].body, packet.chunks[i].len);

        if (channel_take(&peer->channel, &packet.chunks[i]))
            react(peer, &message, &parcel);
    }
    parcel_finish(&parcel, port_draft(back));
}
