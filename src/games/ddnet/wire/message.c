#include "games/ddnet/wire/message.h"

#include "base/text.h"

#include <assert.h>
#include <md5.h>
#include <pthread.h>
#include <string.h>

enum { MORE = 0x80, SIGN = 0x40, WIRE_IDS = 40, SHA256_BYTES = 32, LASER_DAMAGE = 30 };

static const struct ddnet_wire *const wires[DDNET_WIRES] = { &ddnet_wire_06, &ddnet_wire_07 };
static const struct ddnet_layout no_fields;

/* Written once, from the tables. */
static uint8_t kinds_by_wire_id[DDNET_WIRES][2][WIRE_IDS];
static const struct ddnet_layout *layouts_by_kind[DDNET_WIRES][DDNET_KINDS_MAX];
static struct extended_id {
    uint8_t uuid[DDNET_UUID_BYTES];
    unsigned kind;
} extended_ids[DDNET_KINDS_MAX];
static size_t extended_count;
static pthread_once_t ids_indexed = PTHREAD_ONCE_INIT;

bool ddnet_read_int(struct reader *r, int32_t *out)
{
    struct reader rest = *r;
    uint32_t value;
    uint8_t byte;
    bool negative;

    *out = 0;
    if (!reader_u8(&rest, &byte))
        return false;
    negative = byte & SIGN;
    value = byte & 0x3fu;
    for (unsigned shift = 6; shift <= 27 && (byte & MORE); shift += 7) {
        if (!reader_u8(&rest, &byte))
            return false;
        value |= (byte & (shift == 27 ? 0x0fu : 0x7fu)) << shift;
    }
    *out = negative ? ~(int32_t)value : (int32_t)value;
    *r = rest;
    return true;
}

void ddnet_write_int(struct writer *w, int32_t value)
{
    uint32_t rest = (uint32_t)(value < 0 ? ~value : value);
    uint32_t byte = (value < 0 ? SIGN : 0) | (rest & 0x3f);

    for (rest >>= 6; rest; rest >>= 7) {
        writer_u8(w, (uint8_t)(byte | MORE));
        byte = rest & 0x7f;
    }
    writer_u8(w, (uint8_t)byte);
}

void ddnet_write_string(struct writer *w, const char *text, size_t max_len)
{
    writer_bytes(w, text, utf8_cut(text, strlen(text), max_len));
    writer_u8(w, 0);
}

/* A version 3 UUID in DDNet's namespace. */
static void uuid_of(const char *name, uint8_t uuid[DDNET_UUID_BYTES])
{
    static const uint8_t namespace[] = { 0xe0, 0x5d, 0xda, 0xaa, 0xc4, 0xe6, 0x4c, 0xfb,
                                         0xb6, 0x42, 0x5d, 0x48, 0xe8, 0x0c, 0x00, 0x29 };
    MD5_CTX md5;

    MD5Init(&md5);
    MD5Update(&md5, namespace, sizeof namespace);
    MD5Update(&md5, (const uint8_t *)name, strlen(name));
    MD5Final(uuid, &md5);
    uuid[6] = (uuid[6] & 0x0f) | 0x30;
    uuid[8] = (uuid[8] & 0x3f) | 0x80;
}

static void index_extended(unsigned kind, const char *name)
{
    const struct ddnet_layout *layout = ddnet_extended_layouts;

    while (layout->name && strcmp(layout->name, name) != 0)
        layout++;
    for (size_t i = 0; i < DDNET_WIRES; i++)
        layouts_by_kind[i][kind] = layout;
    uuid_of(name, extended_ids[extended_count].uuid);
    extended_ids[extended_count++].kind = kind;
}

static void index_layouts(const struct ddnet_wire *wire)
{
    for (size_t i = 0; i < wire->layout_count; i++) {
        const struct ddnet_layout *layout = &wire->layouts[i];
        struct error err;
        unsigned kind;

        ddnet_message_parse(layout->name, &kind, &err);
        assert(kind != DDNET_UNKNOWN && layout->wire_id < WIRE_IDS);
        layouts_by_kind[wire->index][kind] = layout;
        kinds_by_wire_id[wire->index][ddnet_message_type(kind)->system][layout->wire_id] =
            (uint8_t)kind;
    }
}

static void index_ids(void)
{
    for (size_t i = 0; i < DDNET_WIRES; i++)
        index_layouts(wires[i]);
    for (unsigned kind = DDNET_UNKNOWN + 1; kind < ddnet_message_count(); kind++) {
        if (strchr(ddnet_message_name(kind), '@'))
            index_extended(kind, ddnet_message_name(kind));
    }
}

bool ddnet_wire_has(const struct ddnet_wire *wire, unsigned kind)
{
    pthread_once(&ids_indexed, index_ids);
    return layouts_by_kind[wire->index][kind] != NULL;
}

static const struct ddnet_layout *layout_of(const struct ddnet_wire *wire, unsigned kind)
{
    return ddnet_wire_has(wire, kind) ? layouts_by_kind[wire->index][kind] : &no_fields;
}

const struct ddnet_field *ddnet_fields_of(const struct ddnet_wire *wire, unsigned kind)
{
    return layout_of(wire, kind)->fields;
}

bool ddnet_message_has_text(unsigned kind)
{
    for (size_t i = 0; i < DDNET_WIRES; i++) {
        for (const struct ddnet_field *field = ddnet_fields_of(wires[i], kind); field->name;
             field++) {
            if (field->type == DDNET_FIELD_TEXT)
                return true;
        }
    }
    return false;
}

static unsigned kind_by_uuid(const uint8_t *uuid)
{
    for (size_t i = 0; i < extended_count; i++) {
        if (memcmp(uuid, extended_ids[i].uuid, DDNET_UUID_BYTES) == 0)
            return extended_ids[i].kind;
    }
    return DDNET_UNKNOWN;
}

struct ddnet_message ddnet_message_of(const struct ddnet_wire *wire, const uint8_t *body,
                                      size_t len)
{
    struct ddnet_message message = { .wire = wire, .wire_id = -1, .fields = reader_of(body, len) };
    int32_t id;

    pthread_once(&ids_indexed, index_ids);
    if (!ddnet_read_int(&message.fields, &id) || id < 0)
        return message;
    message.system = id & 1;
    message.wire_id = id >> 1;
    if (message.wire_id == 0 && reader_take(&message.fields, DDNET_UUID_BYTES, &message.uuid))
        message.kind = kind_by_uuid(message.uuid);
    else if (message.wire_id < WIRE_IDS)
        message.kind = kinds_by_wire_id[wire->index][message.system][message.wire_id];
    return message;
}

int32_t ddnet_message_id(const struct ddnet_wire *wire, unsigned kind)
{
    const struct ddnet_layout *layout = layout_of(wire, kind);

    assert(layout != &no_fields);
    return layout->wire_id * 2 + ddnet_message_type(kind)->system;
}

void ddnet_write_id(struct writer *w, const struct ddnet_wire *wire, unsigned kind)
{
    int32_t id = ddnet_message_id(wire, kind);
    uint8_t uuid[DDNET_UUID_BYTES];

    ddnet_write_int(w, id);
    if (id >> 1 == 0) {
        uuid_of(ddnet_message_name(kind), uuid);
        writer_bytes(w, uuid, sizeof uuid);
    }
}

bool ddnet_read_field(struct reader *r, enum ddnet_field_type type, struct ddnet_value *out)
{
    struct reader text;

    *out = (struct ddnet_value){ 0 };
    switch (type) {
    case DDNET_FIELD_INT:
    case DDNET_FIELD_CRC:
        return ddnet_read_int(r, &out->number);
    case DDNET_FIELD_STRING:
    case DDNET_FIELD_TEXT:
    case DDNET_FIELD_SECRET:
        if (!reader_until(r, 0, &text))
            return false;
        out->len = reader_rest(&text, &out->bytes);
        return true;
    case DDNET_FIELD_UUID:
    case DDNET_FIELD_SHA256:
        out->len = type == DDNET_FIELD_UUID ? DDNET_UUID_BYTES : SHA256_BYTES;
        return reader_take(r, out->len, &out->bytes);
    case DDNET_FIELD_INTS:
        out->len = reader_rest(r, &out->bytes);
        return true;
    }
    return false;
}

bool ddnet_message_field(const struct ddnet_message *message, const char *name,
                         struct ddnet_value *out)
{
    const struct ddnet_field *field = ddnet_fields_of(message->wire, message->kind);
    struct reader r = message->fields;

    for (; field->name && ddnet_read_field(&r, field->type, out); field++) {
        if (strcmp(field->name, name) == 0)
            return true;
    }
    return false;
}

unsigned ddnet_tuning_at(const struct ddnet_wire *wire, size_t count, unsigned place)
{
    /* DDNet 16.4 and 19.1 send 0.6's list even over 0.7, to a player without a character. */
    bool is_full =
        !wire->omits_laser_damage || count == DDNET_TUNINGS || count == DDNET_TUNINGS - 2;

    return is_full || place < LASER_DAMAGE ? place : place + 1;
}

void ddnet_read_tuning(const struct ddnet_message *message, int32_t values[DDNET_TUNINGS])
{
    struct reader r = message->fields;
    int32_t sent[DDNET_TUNINGS + 1];
    unsigned count = 0;

    while (count < ARRAY_LEN(sent) && ddnet_read_int(&r, &sent[count]))
        count++;
    for (unsigned i = 0; i < DDNET_TUNINGS; i++)
        values[i] = INT32_MIN;
    for (unsigned place = 0; place < count; place++) {
        unsigned index = ddnet_tuning_at(message->wire, count, place);

        if (index < DDNET_TUNINGS)
            values[index] = sent[place];
    }
}

const char *ddnet_message_text(const struct ddnet_message *message)
{
    const struct ddnet_field *field = ddnet_fields_of(message->wire, message->kind);
    struct reader r = message->fields;
    struct ddnet_value value;

    for (; field->name && ddnet_read_field(&r, field->type, &value); field++) {
        if (field->type == DDNET_FIELD_TEXT)
            return (const char *)value.bytes;
    }
    return NULL;
}

static bool mentions(const char *text, const char *const words[])
{
    for (; *words; words++) {
        if (strcasestr(text, *words))
            return true;
    }
    return false;
}

bool ddnet_text_is_secret(unsigned kind, const char *text)
{
    static const char *const chat_commands[] = { "timeout", "save",     "load",
                                                 "login",   "register", NULL };
    /* Admins are shown every command, chat commands too, so lines repeat what commands say. */
    static const char *const console_words[] = { "password", "auth_add", "auth_change", "sqlserver",
                                                 "/timeout", ";timeout", NULL };

    if (kind == DDNET_CL_SAY || kind == DDNET_CL_COMMAND)
        return text[0] == '/' && mentions(text, chat_commands);
    return (kind == DDNET_RCON_CMD || kind == DDNET_RCON_LINE) && mentions(text, console_words);
}

void ddnet_edit_replace(struct ddnet_edit *edit, const char *old, const char *text)
{
    struct reader body = reader_of(edit->message.fields.data, edit->message.fields.len);
    size_t before = (size_t)((const uint8_t *)old - body.data);
    size_t old_len = strlen(old);
    uint8_t out[DDNET_BODY_READ_MAX];
    struct writer w = writer_of(out, MAX(body.len, DDNET_BODY_MAX));
    const uint8_t *after;
    size_t after_len;

    assert(body.len <= DDNET_BODY_READ_MAX && before + old_len < body.len);
    writer_bytes(&w, body.data, before);
    ddnet_write_string(&w, text, w.size - (body.len - old_len));
    reader_skip(&body, before + old_len + 1);
    after_len = reader_rest(&body, &after);
    writer_bytes(&w, after, after_len);
    memcpy(edit->rewritten, out, w.len);
    edit->message = ddnet_message_of(edit->message.wire, edit->rewritten, w.len);
}
