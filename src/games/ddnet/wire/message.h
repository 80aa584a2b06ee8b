/* What a chunk's body holds: a message id, then integers and strings. */
#pragma once

#include "base/reader.h"
#include "base/writer.h"
#include "games/ddnet/wire/wire.h"

enum {
    DDNET_BODY_MAX = 1023,      /* What 0.6 can carry, and the most that we make of a body. */
    DDNET_BODY_READ_MAX = 1391, /* Over 0.7 one chunk may fill a datagram. */
    DDNET_UUID_BYTES = 16,
    DDNET_VARINT_MAX = 5,
    DDNET_MESSAGE_ID_MAX = DDNET_VARINT_MAX + DDNET_UUID_BYTES,
};

/* Points into the body that it was read from. */
struct ddnet_message {
    const struct ddnet_wire *wire;
    unsigned kind; /* DDNET_UNKNOWN if the id is not one of ours, or cannot be read. */
    bool system;
    int32_t wire_id;      /* Negative if it cannot be read. */
    const uint8_t *uuid;  /* NULL unless the message is an extended one. */
    struct reader fields; /* Spans the whole body, and stands at the first field. */
};

/* A message that may be rewritten on its way. It may point into itself, so is not to be copied. */
struct ddnet_edit {
    enum direction direction;
    bool vital;
    struct ddnet_message message;
    uint8_t rewritten[DDNET_BODY_READ_MAX];
};

/* One field's value. A string is followed by its NUL; DDNET_FIELD_INTS are left packed. */
struct ddnet_value {
    int32_t number;
    const uint8_t *bytes;
    size_t len;
};

/* On failure it consumes nothing, like every other read. */
bool ddnet_read_int(struct reader *r, int32_t *out);
void ddnet_write_int(struct writer *w, int32_t value);
/* With its NUL; cut on a character boundary to at most max_len bytes. */
void ddnet_write_string(struct writer *w, const char *text, size_t max_len);

struct ddnet_message ddnet_message_of(const struct ddnet_wire *wire, const uint8_t *body,
                                      size_t len);
/* Whether the dialect has such a message. */
bool ddnet_wire_has(const struct ddnet_wire *wire, unsigned kind);
/* An empty list for a kind that the dialect lacks. */
const struct ddnet_field *ddnet_fields_of(const struct ddnet_wire *wire, unsigned kind);
/* In either dialect. */
bool ddnet_message_has_text(unsigned kind);
/* The number that a body begins with. The dialect must have the kind. */
int32_t ddnet_message_id(const struct ddnet_wire *wire, unsigned kind);
/* Begins a body with that, and for an extended message with its UUID. */
void ddnet_write_id(struct writer *w, const struct ddnet_wire *wire, unsigned kind);
/* Reads the next field, of the type that ddnet_fields_of() gives for it. */
bool ddnet_read_field(struct reader *r, enum ddnet_field_type type, struct ddnet_value *out);
/* False if the dialect gives the message no such field, or the body ends before it does. */
bool ddnet_message_field(const struct ddnet_message *message, const char *name,
                         struct ddnet_value *out);
/* The index, for ddnet_tuning_name(), of the value at this place in a list of `count`. */
unsigned ddnet_tuning_at(const struct ddnet_wire *wire, size_t count, unsigned place);
/* An SV_TUNEPARAMS, by index. What it lacks is INT32_MIN, which no tuning can be. */
void ddnet_read_tuning(const struct ddnet_message *message, int32_t values[DDNET_TUNINGS]);
/* The field of type DDNET_FIELD_TEXT; NULL if there is none, or the body ends before it does. */
const char *ddnet_message_text(const struct ddnet_message *message);
/* Whether this text of such a message may hold a password, a timeout code or a save code. */
bool ddnet_text_is_secret(unsigned kind, const char *text);

/*
 * Puts `text` in place of `old`, which is one of the message's strings, and leaves all else as it
 * was. The text is cut so that the body fits. Pointers into the message go stale.
 */
void ddnet_edit_replace(struct ddnet_edit *edit, const char *old, const char *text);
