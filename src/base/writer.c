#include "base/writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct writer writer_of(void *buffer, size_t size)
{
    return (struct writer){ .data = buffer, .size = size };
}

size_t writer_left(const struct writer *w)
{
    return w->full ? 0 : w->size - w->len;
}

void writer_bytes(struct writer *w, const void *bytes, size_t n)
{
    if (n > writer_left(w)) {
        w->full = true;
    } else if (n > 0) {
        memcpy(w->data + w->len, bytes, n);
        w->len += n;
    }
}

void writer_u8(struct writer *w, uint8_t value)
{
    writer_bytes(w, &value, 1);
}

void writer_be16(struct writer *w, uint16_t value)
{
    const uint8_t bytes[] = { (uint8_t)(value >> 8), (uint8_t)value };

    writer_bytes(w, bytes, sizeof bytes);
}

void writer_be32(struct writer *w, uint32_t value)
{
    const uint8_t bytes[] = { (uint8_t)(value >> 24), (uint8_t)(value >> 16), (uint8_t)(value >> 8),
                              (uint8_t)value };

    writer_bytes(w, bytes, sizeof bytes);
}

void writer_le16(struct writer *w, uint16_t value)
{
    writer_be16(w, __builtin_bswap16(value));
}

void writer_le32(struct writer *w, uint32_t value)
{
    writer_be32(w, __builtin_bswap32(value));
}

void writer_text(struct writer *w, const char *text)
{
    writer_bytes(w, text, strlen(text));
}

void writer_decimal(struct writer *w, uint64_t value)
{
    char digits[20];
    size_t start = sizeof digits;

    do {
        digits[--start] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    writer_bytes(w, digits + start, sizeof digits - start);
}

void writer_hex(struct writer *w, const void *bytes, size_t n)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *in = bytes;

    if (n > writer_left(w) / 2) {
        w->full = true;
        return;
    }
    for (size_t i = 0; i < n; i++) {
        w->data[w->len++] = (uint8_t)digits[in[i] >> 4];
        w->data[w->len++] = (uint8_t)digits[in[i] & 0x0f];
    }
}

void writer_printf(struct writer *w, const char *format, ...)
{
    size_t room = writer_left(w);
    va_list args;
    int n;

    va_start(args, format);
    n = vsnprintf((char *)w->data + w->len, room, format, args);
    va_end(args);
    if (n < 0 || (size_t)n >= room)
        w->full = true;
    else
        w->len += (size_t)n;
}

const char *writer_finish(struct writer *w)
{
    if (w->len == w->size) {
        w->len--;
        w->full = true;
    }
    w->data[w->len] = 0;
    return (const char *)w->data;
}
