#include "base/random.h"
#include "peers/ddnet.h"

#include <stdio.h>
#include <string.h>

enum { CLIENT_VERSION = 19010, INPUT_BYTES = 40 };
/* In the captures, 6 to 7 % of the packets each way hold a vital chunk. */
enum { TICKS_A_CHAT_LINE = 500, LIVELY_TICKS_A_CHAT_LINE = 16 };
/* A server that has been up for half an hour, so that ticks take their usual three bytes. */
enum { FIRST_TICK = 90000 };

static const char *const chat_lines[] = {
    "gg",
    "wait for me at the next part",
    "can someone hook me?",
    "where are the rules?",
    "brb",
    "nice one :)",
    "who has the record on this map",
    "sorry, my fault",
};

static void greet(void *state, uint32_t number, struct writer *out)
{
    struct ddnet_peer *player = state;

    player->number = number;
    player->random = number;
    player->tick = FIRST_TICK;
    player->ticks_a_chat_line = TICKS_A_CHAT_LINE;
    write_handshake(out, DDNET_CONNECT, UINT32_MAX);
}

static void greet_lively(void *state, uint32_t number, struct writer *out)
{
    struct ddnet_peer *player = state;

    greet(player, number, out);
    player->ticks_a_chat_line = LIVELY_TICKS_A_CHAT_LINE;
}

static void say(struct parcel *parcel, const char *text)
{
    struct writer *w = parcel_add(parcel, DDNET_CL_SAY, true);

    ddnet_write_int(w, 0);
    write_string(w, text);
}

static void request(void *state, uint64_t unix_ns, struct writer *out)
{
    struct ddnet_peer *player = state;
    uint64_t dice = random_next(&player->random);
    int32_t tick = ++player->tick;
    int32_t direction = (int32_t)(dice % 3) - 1, jump = (dice >> 8 & 7) == 0;
    int32_t aim_x = (int32_t)(dice >> 16 & 511) - 256, aim_y = (int32_t)(dice >> 32 & 511) - 256;
    int32_t fire = tick / 16 % 64, hook = (dice >> 48 & 3) == 0;
    struct parcel parcel;

    parcel_init(&parcel, &player->channel);
    if (((uint32_t)tick + player->number) % player->ticks_a_chat_line == 0)
        say(&parcel, chat_lines[(dice >> 56) % ARRAY_LEN(chat_lines)]);
    WRITE_INTS(parcel_add(&parcel, DDNET_INPUT, false), tick - 2, tick, INPUT_BYTES, direction,
               aim_x, aim_y, jump, fire, hook, 1, 0, 0, 0);
    parcel_finish(&parcel, out);
    player->sent_unix_ns[tick % INPUTS_REMEMBERED] = unix_ns;
}

static void introduce(struct ddnet_peer *player, struct parcel *parcel)
{
    struct writer *w = parcel_add(parcel, DDNET_CLIENTVER, true);

    for (size_t i = 0; i < DDNET_UUID_BYTES; i++)
        writer_u8(w, (uint8_t)random_next(&player->random));
    ddnet_write_int(w, CLIENT_VERSION);
    write_string(w, "DDNet 19.1");
    w = parcel_add(parcel, DDNET_INFO, true);
    write_string(w, "0.6 626fce9a778df4d4");
    write_string(w, "");
}

static void describe(const struct ddnet_peer *player, struct parcel *parcel)
{
    struct writer *w = parcel_add(parcel, DDNET_CL_STARTINFO, true);
    char name[16];

    snprintf(name, sizeof(name), "tee%u", player->number);
    write_string(w, name);
    write_string(w, "");
    ddnet_write_int(w, -1);
    write_string(w, "default");
    WRITE_INTS(w, 0, 65408, 65408);
}

static bool is_against_rules(const char *text)
{
    return text && (strcmp(text, SERVER_MOTD) == 0 || strcmp(text, SERVER_ADVERT) == 0 ||
                    strcmp(text, PLAYER_ADVERT) == 0);
}

static void react(struct ddnet_peer *player, struct ddnet_message *message, struct parcel *parcel,
                  struct hearing *heard)
{
    int32_t tick;

    switch (message->kind) {
    case DDNET_MAP_CHANGE:
        parcel_add(parcel, DDNET_READY, true);
        break;
    case DDNET_SV_MOTD:
    case DDNET_SV_CHAT:
        player->rule_missed |= is_against_rules(ddnet_message_text(message));
        break;
    case DDNET_CON_READY:
        describe(player, parcel);
        break;
    case DDNET_SV_READYTOENTER:
        parcel_add(parcel, DDNET_ENTERGAME, true);
        say(parcel, PLAYER_ADVERT);
        break;
    case DDNET_SNAPEMPTY:
        heard->kind = HEARD_WELCOME;
        break;
    case DDNET_INPUTTIMING:
        if (ddnet_read_int(&message->fields, &tick) && tick > 0) {
            heard->kind = HEARD_REPLY;
            heard->sent_unix_ns = player->sent_unix_ns[tick % INPUTS_REMEMBERED];
        }
        break;
    default:
        break;
    }
}

static struct hearing hear(void *state, const struct arrival *in, const struct path *back)
{
    struct ddnet_peer *player = state;
    struct hearing heard = { HEARD_OTHER };
    struct ddnet_packet packet;
    struct parcel parcel;

    if (ddnet_packet_read(&ddnet_wire_06, &packet, in->data, in->len) != DDNET_READ)
        return heard;
    parcel_init(&parcel, &player->channel);
    if (packet.header.control && packet.control == DDNET_CONNECTACCEPT) {
        player->channel.token = packet.token;
        ddnet_control_write(port_draft(back), &ddnet_wire_06, DDNET_ACCEPT, 0, NULL, packet.token);
        introduce(player, &parcel);
    }
    if (packet.token != player->channel.token)
        return heard;
    for (size_t i = 0; i < packet.chunk_count; i++) {
        struct ddnet_message message =
            ddnet_message_of(&ddnet_wire_06, packet.chunks[i].body, packet.chunks[i].len);

        if (!channel_take(&player->channel, &packet.chunks[i]))
            continue;
        heard.vital |= packet.chunks[i].vital;
        react(player, &message, &parcel, &heard);
    }
    parcel_finish(&parcel, port_draft(back));
    heard.rewritten = heard.kind == HEARD_WELCOME && !player->rule_missed;
    return heard;
}

const struct dialect dialect_ddnet = {
    .name = "ddnet",
    .state_size = sizeof(struct ddnet_peer),
    .greet = greet,
    .request = request,
    .hear = hear,
    .answer = ddnet_server_answer,
    .server_has_state = true,
};

const struct dialect dialect_ddnet_lively = {
    .name = "ddnet-lively",
    .state_size = sizeof(struct ddnet_peer),
    .greet = greet_lively,
    .request = request,
    .hear = hear,
    .answer = ddnet_server_answer,
    .server_has_state = true,
};
