/* Follows a DDNet connection from outside, to show its packets. */
#include "games/ddnet/ddnet.h"
#include "games/ddnet/dissect/message.h"
#include "games/ddnet/listing/challenge.h"

#include <stdio.h>
#include <string.h>

enum { CONNLESS_TAG_OFFSET = 10 };
enum dialect { DIALECT_UNKNOWN, DIALECT_TOKEN, DIALECT_TOKENLESS, DIALECT_SIXUP };

/* Which sequence numbers have been seen, of the half that lies behind the newest. */
struct sightings {
    bool any;
    uint16_t newest;
    bool seen[DDNET_SEQUENCES];
};

struct onlooker {
    enum dialect dialect;
    /* Of the last chunks that the server sent, and of the client's in that dialect. */
    enum dialect proven;
    uint32_t tokens[DIRECTIONS];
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

static const struct ddnet_wire *wire_of(enum dialect dialect)
{
    return dialect == DIALECT_SIXUP ? &ddnet_wire_07 : &ddnet_wire_06;
}

static bool is_query(const uint8_t *data, size_t len)
{
    struct reader r = reader_of(data, len);

    return reader_skip(&r, CONNLESS_TAG_OFFSET) &&
           (reader_match(&r, "gie", 3) || reader_match(&r, "fstd", 4));
}

/* In either dialect. It holds a secret, and may be the first that a master sends. */
static bool is_challenge(const uint8_t *data, size_t len)
{
    struct ddnet_challenge challenge;

    return ddnet_challenge_read(&challenge, data, len);
}

static bool opens(const uint8_t *data, size_t len, enum direction *direction)
{
    enum ddnet_shape shape = ddnet_shape_of(data, len);
    bool from_client = ddnet_asks_to_connect(shape) || is_challenge(data, len) ||
                       (shape == DDNET_SHAPE_CONNLESS && is_query(data, len));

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

/* What is not decoded may hold a password. */
static void show_opaque(struct dissection *dissection, enum other_name name)
{
    struct shown_message message = {
        .label = "",
        .name = other_names[name],
        .size = dissection->size,
        .shows_size = true,
        .body = dissection->data,
        .body_len = dissection->len,
        .body_is_secret = name != NAME_CONNLESS || is_challenge(dissection->data, dissection->len)
    };
    struct reader r = reader_of(dissection->data, dissection->len);
    const uint8_t *tag;

    if (name == NAME_CONNLESS && reader_skip(&r, CONNLESS_TAG_OFFSET) &&
        reader_take(&r, DDNET_CONNLESS_TAG_BYTES, &tag))
        message.fields[message.field_count++] =
            (struct shown_field){ "tag", SHOWN_TEXT, .bytes = tag, .len = DDNET_CONNLESS_TAG_BYTES,
                                  DDNET_CONNLESS_TAG_BYTES };
    dissection->show(dissection, &message);
}

/* The refusal of a newcomer has no token, so its reason runs to the end of the datagram. */
static struct shown_field close_reason(const struct ddnet_wire *wire,
                                       const struct dissection *dissection,
                                       const struct ddnet_packet *packet)
{
    struct reader r = reader_of(dissection->data, dissection->len);
    struct reader reason = reader_of(NULL, 0);

    if (reader_left(&packet->control_data) > 0 && reader_skip(&r, wire->header_bytes + 1u))
        reader_until(&r, 0, &reason);
    return (struct shown_field){ "reason", SHOWN_TEXT, .bytes = reason.data, .len = reason.len,
                                 reason.len };
}

static void show_control(struct onlooker *onlooker, struct dissection *dissection,
                         const struct ddnet_packet *packet)
{
    unsigned last_step = onlooker->dialect == DIALECT_SIXUP ? DDNET_CONNECTACCEPT : DDNET_ACCEPT;
    struct shown_message message = { .label = "ctrl",
                                     .name = control_names[packet->control],
                                     .size = packet->control_data.len,
                                     .body = packet->control_data.data,
                                     .body_len = packet->control_data.len };

    if (packet->control == DDNET_CLOSE)
        message.fields[message.field_count++] =
            close_reason(wire_of(onlooker->dialect), dissection, packet);
    else if (packet->control == DDNET_KEEPALIVE)
        message.fields[message.field_count++] =
            (struct shown_field){ "ack", SHOWN_NUMBER, packet->header.ack };
    else if (packet->control != DDNET_CONNECT)
        message.fields[message.field_count++] =
            (struct shown_field){ "token", SHOWN_HEX32, packet->token };
    if (packet->control == last_step && onlooker->restarting)
        *onlooker = (struct onlooker){ .dialect = onlooker->dialect };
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
        ddnet_dissect_message(wire_of(onlooker->dialect), chunk, &onlooker->memory, is_news,
                              dissection->corrupted, &message);
        dissection->show(dissection, &message);
    }
}

/* Each handshake decides afresh, because later packets of the dialects look alike. */
static void learn_dialect(struct onlooker *onlooker, enum ddnet_shape shape,
                          const struct dissection *dissection)
{
    enum direction direction = dissection->direction;
    uint32_t tokens[DIRECTIONS];

    if (shape == (direction == UP ? DDNET_SHAPE_CONNECT : DDNET_SHAPE_CONNECTACCEPT)) {
        onlooker->dialect = DIALECT_TOKEN;
        onlooker->restarting = true;
    } else if (shape == DDNET_SHAPE_SIXUP_REQUEST && direction == UP) {
        onlooker->dialect = DIALECT_SIXUP;
        onlooker->restarting |=
            ddnet_sixup_opening_read(dissection->data, dissection->len, UP, tokens);
    } else if (onlooker->dialect != DIALECT_SIXUP &&
               shape == (direction == UP ? DDNET_SHAPE_TOKENLESS_CONNECT
                                         : DDNET_SHAPE_TOKENLESS_CONNECTACCEPT)) {
        onlooker->dialect = DIALECT_TOKENLESS;
    }
}

static bool read_as(enum dialect dialect, const struct dissection *dissection,
                    struct ddnet_packet *packet)
{
    return dissection->len == dissection->size &&
           ddnet_packet_read(wire_of(dialect), packet, dissection->data, dissection->len) ==
               DDNET_READ;
}

/* Anyone can forge a handshake. While the token goes on, the connection is the one it was. */
static void follow_token(struct onlooker *onlooker, const struct dissection *dissection)
{
    struct ddnet_packet packet;

    if (onlooker->proven != DIALECT_UNKNOWN && onlooker->proven != onlooker->dialect &&
        read_as(onlooker->proven, dissection, &packet) &&
        packet.token == onlooker->tokens[dissection->direction])
        onlooker->dialect = onlooker->proven;
}

static void note_token(struct onlooker *onlooker, enum direction direction, uint32_t token)
{
    if (direction == DOWN) {
        onlooker->proven = onlooker->dialect;
        onlooker->tokens[DOWN] = token;
    }
    if (onlooker->dialect == DIALECT_TOKEN ? direction == DOWN
                                           : direction == UP && onlooker->proven != DIALECT_TOKEN)
        onlooker->tokens[UP] = token;
}

/* Without a handshake to go by: the dialect in which its chunks add up. */
static enum dialect guess_dialect(const struct dissection *dissection)
{
    struct ddnet_packet packet;

    if (read_as(DIALECT_TOKEN, dissection, &packet) && packet.chunk_count > 0)
        return DIALECT_TOKEN;
    if (read_as(DIALECT_SIXUP, dissection, &packet) && packet.chunk_count > 0)
        return DIALECT_SIXUP;
    return DIALECT_UNKNOWN;
}

/* The exchange of tokens, and the queries that may follow it. */
static bool is_outside_connection(enum ddnet_shape shape, const struct dissection *dissection)
{
    uint32_t tokens[DIRECTIONS];

    return shape == DDNET_SHAPE_SIXUP_CONNLESS ||
           ((shape == DDNET_SHAPE_SIXUP_REQUEST || shape == DDNET_SHAPE_SIXUP_ANSWER) &&
            !ddnet_sixup_opening_read(dissection->data, dissection->len, dissection->direction,
                                      tokens));
}

static bool dissect(void *state, struct dissection *dissection)
{
    struct onlooker *onlooker = state;
    enum ddnet_shape shape = ddnet_shape_of(dissection->data, dissection->len);
    struct ddnet_packet packet;
    bool is_read;

    if (!dissection->corrupted) {
        learn_dialect(onlooker, shape, dissection);
        follow_token(onlooker, dissection);
    }
    if (onlooker->dialect == DIALECT_UNKNOWN && dissection->midway)
        onlooker->dialect = guess_dialect(dissection);
    is_read = (onlooker->dialect == DIALECT_TOKEN || onlooker->dialect == DIALECT_SIXUP) &&
              read_as(onlooker->dialect, dissection, &packet);
    if (is_read && !dissection->corrupted && packet.chunk_count > 0)
        note_token(onlooker, dissection->direction, packet.token);

    if (shape == DDNET_SHAPE_CONNLESS)
        show_opaque(dissection, NAME_CONNLESS);
    else if (onlooker->dialect == DIALECT_UNKNOWN)
        return false;
    else if (onlooker->dialect == DIALECT_TOKENLESS)
        show_opaque(dissection, NAME_TOKENLESS);
    else if (is_outside_connection(shape, dissection))
        show_opaque(dissection, NAME_SIXUP);
    else if (!is_read)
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
