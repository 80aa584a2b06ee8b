/* Follows a DDNet connection from outside, to show its packets. */
#include "games/ddnet/ddnet.h"
#include "games/ddnet/dissect/message.h"
#include "games/ddnet/listing/challenge.h"

#include <stdio.h>
#include <string.h>

enum { CONNLESS_TAG_OFFSET = 10, CONNLESS_TAG_BYTES = 4 };
enum dialect { DIALECT_UNKNOWN, DIALECT_TOKEN, DIALECT_TOKENLESS, DIALECT_SIXUP };

/* Which sequence numbers have been seen, of the half that lies behind the newest. */
struct sightings {
    bool any;
    uint16_t newest;
    bool seen[DDNET_SEQUENCES];
};

struct onlooker {
    enum dialect dialect;
    bool has_token;
    uint32_t token;  /* On the last chunks that the server sent. */
    bool restarting; /* A handshake is under way, and its ACCEPT restarts the numbers. */
    struct sightings peers[DIRECTIONS];
    struct sightings made[DIRECTIONS];
    struct ddnet_recollection memory;
};

static const char *const control_names[] = {
    [DDNET_KEEPALIVE] = "KEEPALIVE",
    [DDNET_CONNECT] = "CONNECT",
    [DDNET_CONNECTACCEPT] = "CONNECTACCEPT",
    [DDNET_ACCEPT] = "ACCEPT",
    [DDNET_CLOSE] = "CLOSE",
};
enum other_name { NAME_CONNLESS, NAME_TOKENLESS, NAME_SIXUP, NAME_UNREADABLE };
static const char *const other_names[] = {
    [NAME_CONNLESS] = "connless",
    [NAME_TOKENLESS] = "tokenless",
    [NAME_SIXUP] = "0.7",
    [NAME_UNREADABLE] = "unreadable",
};

static bool is_request(const uint8_t *data, size_t len)
{
    struct reader r = reader_of(data, len);

    return reader_skip(&r, CONNLESS_TAG_OFFSET) &&
           (reader_match(&r, "gie", 3) || reader_match(&r, "fstd", 4) ||
            reader_match(&r, "chal", 4));
}

static bool opens(const uint8_t *data, size_t len, enum direction *direction)
{
    enum ddnet_shape shape = ddnet_shape_of(data, len);
    bool from_client =
        ddnet_asks_to_connect(shape) || (shape == DDNET_SHAPE_CONNLESS && is_request(data, len));

    *direction = from_client ? UP : DOWN;
    /* The other answers are too plain to go by: a 0.7 packet can look like one. */
    return from_client || shape == DDNET_SHAPE_CONNECTACCEPT || shape == DDNET_SHAPE_CONNLESS;
}

static bool note_sighting(struct sightings *sightings, uint16_t sequence)
{
    unsigned ahead = (unsigned)(sequence - sightings->newest) % DDNET_SEQUENCES;
    bool repeat;

    if (!sightings->any || ahead < DDNET_SEQUENCES / 2) {
        for (unsigned i = 1; i <= ahead; i++)
            sightings->seen[(sightings->newest + i) % DDNET_SEQUENCES] = false;
        sightings->newest = sequence;
        sightings->any = true;
    }
    repeat = sightings->seen[sequence];
    sightings->seen[sequence] = true;
    return repeat;
}

static bool is_challenge(const struct dissection *dissection)
{
    struct ddnet_challenge challenge;

    return ddnet_challenge_read(&challenge, dissection->data, dissection->len);
}

/* What is not decoded may hold a password. */
static void show_opaque(struct dissection *dissection, enum other_name name)
{
    struct shown_message message = { .label = "",
                                     .name = other_names[name],
                                     .size = dissection->size,
                                     .shows_size = true,
                                     .body = dissection->data,
                                     .body_len = dissection->len,
                                     .body_is_secret =
                                         name != NAME_CONNLESS || is_challenge(dissection) };
    struct reader r = reader_of(dissection->data, dissection->len);
    const uint8_t *tag;

    if (name == NAME_CONNLESS && reader_skip(&r, CONNLESS_TAG_OFFSET) &&
        reader_take(&r, CONNLESS_TAG_BYTES, &tag))
        message.fields[message.field_count++] =
            (struct shown_field){ "tag", SHOWN_TEXT, .bytes = tag, .len = CONNLESS_TAG_BYTES,
                                  CONNLESS_TAG_BYTES };
    dissection->show(dissection, &message);
}

/* The refusal of a newcomer has no token, so its reason runs to the end of the datagram. */
static struct shown_field close_reason(const struct dissection *dissection,
                                       const struct ddnet_packet *packet)
{
    struct reader r = reader_of(dissection->data, dissection->len);
    struct reader reason = reader_of(NULL, 0);

    if (reader_left(&packet->control_data) > 0 && reader_skip(&r, DDNET_HEADER_BYTES + 1))
        reader_until(&r, 0, &reason);
    return (struct shown_field){ "reason", SHOWN_TEXT, .bytes = reason.data, .len = reason.len,
                                 reason.len };
}

static void show_control(struct onlooker *onlooker, struct dissection *dissection,
                         const struct ddnet_packet *packet)
{
    struct shown_message message = { .label = "ctrl",
                                     .name = control_names[packet->control],
                                     .size = packet->control_data.len,
                                     .body = packet->control_data.data,
                                     .body_len = packet->control_data.len };

    if (packet->control == DDNET_CLOSE)
        message.fields[message.field_count++] = close_reason(dissection, packet);
    else if (packet->control == DDNET_KEEPALIVE)
        message.fields[message.field_count++] =
            (struct shown_field){ "ack", SHOWN_NUMBER, packet->header.ack };
    else if (packet->control != DDNET_CONNECT)
        message.fields[message.field_count++] =
            (struct shown_field){ "token", SHOWN_HEX32, packet->token };
    if (packet->control == DDNET_ACCEPT && onlooker->restarting)
        *onlooker = (struct onlooker){ .dialect = DIALECT_TOKEN };
    dissection->show(dissection, &message);
}

static void show_chunks(struct onlooker *onlooker, struct dissection *dissection,
                        const struct ddnet_packet *packet)
{
    struct sightings *sightings =
        &(dissection->made ? onlooker->made : onlooker->peers)[dissection->direction];

    snprintf(dissection->heading, sizeof dissection->heading, "ack=%u chunks=%u%s",
             packet->header.ack, packet->header.chunk_count,
             packet->header.resend ? " wants-resend" : "");
    for (size_t i = 0; i < packet->chunk_count; i++) {
        const struct ddnet_chunk *chunk = &packet->chunks[i];
        struct shown_message message = { .vital = chunk->vital,
                                         .resent = chunk->resent,
                                         .sequence = chunk->sequence };
        bool is_news;

        if (chunk->vital && !dissection->corrupted)
            message.repeat = note_sighting(sightings, chunk->sequence);
        is_news = !message.repeat && !dissection->corrupted && !dissection->made;
        ddnet_dissect_message(chunk, is_news ? &onlooker->memory : NULL, dissection->corrupted,
                              &message);
        dissection->show(dissection, &message);
    }
}

/* Each handshake decides afresh, because later packets of the dialects look alike. */
static void learn_dialect(struct onlooker *onlooker, enum ddnet_shape shape,
                          enum direction direction)
{
    if (shape == (direction == UP ? DDNET_SHAPE_CONNECT : DDNET_SHAPE_CONNECTACCEPT)) {
        onlooker->dialect = DIALECT_TOKEN;
        onlooker->restarting = true;
    } else if (shape == DDNET_SHAPE_SIXUP_REQUEST && direction == UP) {
        onlooker->dialect = DIALECT_SIXUP;
    } else if (onlooker->dialect != DIALECT_SIXUP &&
               shape == (direction == UP ? DDNET_SHAPE_TOKENLESS_CONNECT
                                         : DDNET_SHAPE_TOKENLESS_CONNECTACCEPT)) {
        onlooker->dialect = DIALECT_TOKENLESS;
    }
}

/* Anyone can forge a handshake. While the token goes on, the connection is the one it was. */
static void follow_token(struct onlooker *onlooker, enum direction direction,
                         const struct ddnet_packet *packet)
{
    if (onlooker->has_token && packet->token == onlooker->token) {
        onlooker->dialect = DIALECT_TOKEN;
    } else if (onlooker->dialect == DIALECT_TOKEN && direction == DOWN && packet->chunk_count > 0) {
        onlooker->has_token = true;
        onlooker->token = packet->token;
    }
}

static bool dissect(void *state, struct dissection *dissection)
{
    struct onlooker *onlooker = state;
    enum ddnet_shape shape = ddnet_shape_of(dissection->data, dissection->len);
    enum ddnet_reading reading = DDNET_UNREADABLE;
    struct ddnet_packet packet;

    if (!dissection->corrupted)
        learn_dialect(onlooker, shape, dissection->direction);
    if (dissection->len == dissection->size)
        reading = ddnet_packet_read(&packet, dissection->data, dissection->len);
    if (onlooker->dialect == DIALECT_UNKNOWN && dissection->midway && reading == DDNET_READ &&
        packet.chunk_count > 0)
        onlooker->dialect = DIALECT_TOKEN;
    if (reading == DDNET_READ && !dissection->corrupted)
        follow_token(onlooker, dissection->direction, &packet);

    if (shape == DDNET_SHAPE_CONNLESS)
        show_opaque(dissection, NAME_CONNLESS);
    else if (onlooker->dialect == DIALECT_UNKNOWN)
        return false;
    else if (onlooker->dialect != DIALECT_TOKEN)
        show_opaque(dissection, onlooker->dialect == DIALECT_SIXUP ? NAME_SIXUP : NAME_TOKENLESS);
    else if (reading != DDNET_READ)
        show_opaque(dissection, NAME_UNREADABLE);
    else if (packet.header.control)
        show_control(onlooker, dissection, &packet);
    else
        show_chunks(onlooker, dissection, &packet);
    return true;
}

static const char *name_at(size_t index)
{
    if (index < ARRAY_LEN(control_names))
        return control_names[index];
    index -= ARRAY_LEN(control_names);
    if (index < ARRAY_LEN(other_names))
        return other_names[index];
    index -= ARRAY_LEN(other_names);
    return index < ddnet_message_count() ? ddnet_message_name((unsigned)index) : NULL;
}

const struct dissector ddnet_dissector = { sizeof(struct onlooker), opens, dissect, name_at };
