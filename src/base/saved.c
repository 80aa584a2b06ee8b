/*
 * A field is a varint of its number, doubled, and then a varint of its value. If the first is odd,
 * four bytes of length follow instead, lowest first, and then that many bytes or a record's fields.
 */
#include "base/saved.h"

#include <assert.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HAS_LENGTH = 1, LENGTH_BYTES = 4, VARINT_MAX = 10, FIRST_SIZE = 65536 };

struct field {
    uint64_t key;
    uint64_t value;
    struct reader bytes;
};

static void start(struct saved *saved, bool restoring, struct writer out, struct reader in)
{
    /* Field by field, since this runs on a worker and the whole is large. */
    saved->restoring = restoring;
    saved->failed = false;
    saved->err.text[0] = '\0';
    saved->pass_descriptor = NULL;
    saved->out = out;
    saved->grows = !restoring && !out.data;
    saved->depth = 0;
    saved->records[0] = (struct saved_record){ .in = in };
}

void saved_start_saving(struct saved *saved, void *buffer, size_t size)
{
    start(saved, false, writer_of(buffer, buffer ? size : 0), (struct reader){ 0 });
}

void saved_start_restoring(struct saved *saved, const void *data, size_t len)
{
    start(saved, true, (struct writer){ 0 }, reader_of(data, len));
}

bool saved_fail(struct saved *saved, const char *format, ...)
{
    char text[sizeof saved->err.text];
    va_list args;

    if (saved->failed)
        return false;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    saved->failed = true;
    return error_set(&saved->err, "%s", text);
}

bool saved_fail_no_memory(struct saved *saved)
{
    if (!saved->failed)
        error_no_memory(&saved->err);
    saved->failed = true;
    return false;
}

/* Names the field by the numbers that lead to it. */
static bool refuse(struct saved *saved, const char *fault)
{
    char path[SAVED_DEPTH_MAX * 12];
    struct writer w = writer_of(path, sizeof path);

    for (size_t depth = 0; depth <= saved->depth; depth++)
        writer_printf(&w, "%s%u", depth ? "." : "", saved->records[depth].last_number);
    return saved_fail(saved, "field %s %s", writer_finish(&w), fault);
}

static bool turn_to(struct saved *saved, uint32_t number)
{
    assert(saved->failed || number >= saved->records[saved->depth].last_number);
    saved->records[saved->depth].last_number = number;
    return !saved->failed;
}

static bool make_room(struct saved *saved, size_t len)
{
    struct writer *out = &saved->out;
    size_t size = MAX(2 * out->size + len, (size_t)FIRST_SIZE);
    uint8_t *data;

    if (out->size - out->len >= len)
        return true;
    if (!saved->grows || size > UINT32_MAX)
        return refuse(saved, "does not fit");
    data = realloc(out->data, size);
    if (!data)
        return saved_fail_no_memory(saved);
    out->data = data;
    out->size = size;
    return true;
}

static size_t encode(uint8_t out[VARINT_MAX], uint64_t value)
{
    size_t len = 0;

    for (; value >= 0x80; value >>= 7)
        out[len++] = (uint8_t)(value | 0x80);
    out[len] = (uint8_t)value;
    return len + 1;
}

static void write_number(struct saved *saved, uint32_t number, uint64_t value)
{
    uint8_t spare[2 * VARINT_MAX];
    /* In place where it surely fits: an upgrade's pause writes dozens for each session. */
    uint8_t *field =
        writer_left(&saved->out) >= sizeof spare ? saved->out.data + saved->out.len : spare;
    size_t len = encode(field, 2 * (uint64_t)number);

    len += encode(field + len, value);
    if (field != spare)
        saved->out.len += len;
    else if (make_room(saved, len))
        writer_bytes(&saved->out, field, len);
}

static bool write_bytes(struct saved *saved, uint32_t number, const void *bytes, size_t len)
{
    uint8_t key[VARINT_MAX];
    size_t key_len = encode(key, 2 * (uint64_t)number + HAS_LENGTH);

    if (!make_room(saved, key_len + LENGTH_BYTES + len))
        return false;
    writer_bytes(&saved->out, key, key_len);
    writer_le32(&saved->out, (uint32_t)len);
    if (len > 0)
        writer_bytes(&saved->out, bytes, len);
    return true;
}

static bool read_varint(struct reader *r, uint64_t *out)
{
    struct reader ahead = *r;
    const uint8_t *bytes;
    size_t most = reader_rest(&ahead, &bytes);
    uint64_t value = 0;

    for (size_t i = 0; i < MIN(most, VARINT_MAX); i++) {
        value |= (uint64_t)(bytes[i] & 0x7f) << 7 * i;
        if (bytes[i] < 0x80) {
            *out = value;
            return reader_skip(r, i + 1);
        }
    }
    return false;
}

static bool read_field(struct reader *r, struct field *field)
{
    uint32_t len;

    if (!read_varint(r, &field->key))
        return false;
    if (field->key & HAS_LENGTH)
        return reader_le32(r, &len) && reader_part(r, len, &field->bytes);
    return read_varint(r, &field->value);
}

static bool find(struct saved *saved, uint32_t number, bool has_length, struct field *field)
{
    struct reader *in = &saved->records[saved->depth].in;

    while (reader_left(in) > 0) {
        struct reader ahead = *in;

        if (!read_field(&ahead, field))
            return refuse(saved, "is cut short");
        if (field->key / 2 > number)
            return false;
        *in = ahead;
        if (field->key / 2 == number)
            return (field->key & HAS_LENGTH) == has_length || refuse(saved, "is of another kind");
    }
    return false;
}

bool saved_enter(struct saved *saved, uint32_t number, bool present)
{
    struct field field = { 0 };

    assert(saved->depth + 1 < SAVED_DEPTH_MAX);
    if (!turn_to(saved, number) ||
        !(saved->restoring ? find(saved, number, true, &field)
                           : present && write_bytes(saved, number, NULL, 0)))
        return false;
    saved->records[++saved->depth] = (struct saved_record){ field.bytes, saved->out.len };
    return true;
}

void saved_leave(struct saved *saved)
{
    size_t start = saved->records[saved->depth].start;

    assert(saved->depth > 0);
    saved->depth--;
    if (!saved->restoring) {
        struct writer length = writer_of(saved->out.data + start - LENGTH_BYTES, LENGTH_BYTES);

        writer_le32(&length, (uint32_t)(saved->out.len - start));
    }
}

uint64_t saved_unsigned(struct saved *saved, uint32_t number, uint64_t value, uint64_t max)
{
    struct field field;

    if (!turn_to(saved, number))
        return value;
    if (!saved->restoring)
        write_number(saved, number, value);
    else if (find(saved, number, false, &field) &&
             (field.value <= max || refuse(saved, "is out of range")))
        return field.value;
    return value;
}

int64_t saved_signed(struct saved *saved, uint32_t number, int64_t value, int64_t min, int64_t max)
{
    /* The sign goes lowest, so that small numbers stay short. */
    uint64_t folded = value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1;
    int64_t found;

    folded = saved_unsigned(saved, number, folded, UINT64_MAX);
    found = (int64_t)(folded & 1 ? ~(folded >> 1) : folded >> 1);
    return found == value || (found >= min && found <= max) || refuse(saved, "is out of range")
               ? found
               : value;
}

bool saved_bool(struct saved *saved, uint32_t number, bool value)
{
    return saved_unsigned(saved, number, value, 1);
}

bool saved_view(struct saved *saved, uint32_t number, struct reader *bytes, size_t max_len)
{
    struct field field;

    if (!turn_to(saved, number))
        return false;
    if (!saved->restoring)
        return write_bytes(saved, number, bytes->data, bytes->len);
    if (!find(saved, number, true, &field))
        return false;
    if (field.bytes.len > max_len)
        return refuse(saved, "is too long");
    *bytes = field.bytes;
    return true;
}

void saved_bytes(struct saved *saved, uint32_t number, void *bytes, size_t len)
{
    struct reader view = reader_of(bytes, len);

    if (saved_view(saved, number, &view, len) && saved->restoring &&
        (view.len == len || refuse(saved, "is too short")))
        memcpy(bytes, view.data, len);
}

/* True only when a text has been restored. */
static bool view_text(struct saved *saved, uint32_t number, struct reader *view, size_t max_len)
{
    return saved_view(saved, number, view, max_len) && saved->restoring &&
           (!memchr(view->data, '\0', view->len) || refuse(saved, "is no text"));
}

void saved_text(struct saved *saved, uint32_t number, char *text, size_t size)
{
    struct reader view = reader_of(text, saved->restoring ? 0 : strlen(text));

    if (view_text(saved, number, &view, size - 1)) {
        memcpy(text, view.data, view.len);
        text[view.len] = '\0';
    }
}

void saved_heap_text(struct saved *saved, uint32_t number, char **text, size_t max_len)
{
    struct reader view = reader_of(*text, *text ? strlen(*text) : 0);

    if ((!saved->restoring && !*text) || !view_text(saved, number, &view, max_len))
        return;
    free(*text);
    *text = strndup((const char *)view.data, view.len);
    if (!*text)
        saved_fail_no_memory(saved);
}

void saved_heap_bytes(struct saved *saved, uint32_t number, uint8_t **bytes, size_t *len,
                      size_t max_len)
{
    struct reader view = reader_of(*bytes, *len);

    if ((!saved->restoring && !*bytes) || !saved_view(saved, number, &view, max_len) ||
        !saved->restoring)
        return;
    free(*bytes);
    *bytes = malloc(MAX(view.len, (size_t)1));
    *len = *bytes ? view.len : 0;
    if (*bytes)
        memcpy(*bytes, view.data, view.len);
    else
        saved_fail_no_memory(saved);
}

void saved_addr(struct saved *saved, uint32_t number, struct addr *addr)
{
    if (!saved_enter(saved, number, true))
        return;
    saved_bytes(saved, 1, addr->ip.bytes, sizeof addr->ip.bytes);
    SAVED_UNSIGNED(saved, 2, addr->port);
    SAVED_UNSIGNED(saved, 3, addr->zone);
    saved_leave(saved);
}

void saved_endpoint(struct saved *saved, uint32_t number, struct endpoint *endpoint)
{
    if (!saved_enter(saved, number, true))
        return;
    saved_text(saved, 1, endpoint->host, sizeof endpoint->host);
    saved_addr(saved, 2, &endpoint->addr);
    saved_text(saved, 3, endpoint->zone, sizeof endpoint->zone);
    saved_leave(saved);
}

void saved_peer(struct saved *saved, uint32_t number, struct peer *peer)
{
    if (!saved_enter(saved, number, true))
        return;
    saved_addr(saved, 1, &peer->addr);
    saved_addr(saved, 2, &peer->local);
    SAVED_UNSIGNED(saved, 3, peer->interface);
    SAVED_UP_TO(saved, 4, peer->front_port, UINT16_MAX);
    saved_leave(saved);
}

int saved_descriptor(struct saved *saved, uint32_t number, int fd)
{
    int found = (int)saved_signed(saved, number, saved->restoring ? -1 : fd, -1, INT_MAX);
    bool passes = found >= 0 && saved->pass_descriptor && saved->pass_descriptor(saved, found);

    return passes || !saved->restoring ? found : -1;
}
